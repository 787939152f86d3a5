// Turns a table of ratings, such as MovieLens's, into implicit feedback: which items each user has
// rated, with the latest held out.

#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tb::runtime {

/// Users and items are numbered from 0, in the order in which the file first has them.
struct Ratings {
  /// What the file calls each.
  std::vector<int64_t> userIds;
  std::vector<int64_t> itemIds;
  /// The training items of one user after another, each user's in increasing order.
  std::vector<int32_t> items;
  /// Where each user's start among those, and last their number.
  std::vector<int64_t> starts;
  /// Each user's latest item. Of several with one time, it is the last in the file.
  std::vector<int32_t> heldOut;
};

/// What `readRatings` has left out.
struct LeftOut {
  /// Those with too few ratings.
  size_t users = 0;
  /// Later ratings of an item that the user had rated before.
  size_t repeats = 0;
};

/// `path` itself, or the file of ratings in that folder or in one of its folders.
std::filesystem::path findRatingsFile(const std::filesystem::path& path);

/// Throws if no user has `minRatings`.
Ratings readRatings(const std::filesystem::path& file, int64_t minRatings, LeftOut& leftOut);

} // namespace tb::runtime
