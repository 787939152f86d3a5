// Makes samples from ratings. In training a sample is a user and an item, which the user has rated
// or which is drawn at random. Elsewhere it is a user with candidates, to be ranked.

#include "runtime/data/ratings_file.h"
#include "runtime/data/reader.h"
#include "runtime/data/stage_arguments.h"
#include "runtime/data/text.h"
#include "runtime/support/digest.h"

#include <fmt/ranges.h>

#include <cstring>
#include <ranges>
#include <unordered_set>

namespace tb::runtime {
namespace {

namespace fs = std::filesystem;

using Destinations = std::span<const std::span<std::byte>>;

constexpr int64_t kMaxCount = 1'000'000;

enum Input : uint8_t { User, Item, Label, ItemId };

/// The id of a candidate that is to be left out of the ranking.
constexpr int64_t kNoId = -1;

template <typename T>
void put(std::span<std::byte> destination, size_t at, T value) {
  std::memcpy(&destination[at * sizeof value], &value, sizeof value);
}

StageArguments argumentsOf(const DataSpec& spec) {
  return {spec.stages.front(),
          {"negatives", "candidates", "min_ratings", "users_constant", "items_constant"}};
}

void checkInputs(const DataSpec& spec) {
  using enum ElementType;
  const bool trains = spec.purpose == Purpose::Train;
  const std::vector types = trains ? std::vector{I32, I32, I32} : std::vector{I32, I32, I32, I64};
  const auto hasShape = [&](const InputSpec& input) {
    return input.shape.size() == (trains ? 0 : 1) && input.shape == spec.inputs.front().shape &&
           input.sampleBytes() > 0;
  };
  if (!std::ranges::equal(spec.inputs, types, {}, &InputSpec::type) ||
      !std::ranges::all_of(spec.inputs, hasShape) || spec.stages.size() > 1)
    throw Error("the model's inputs are not those of `{}`",
                trains ? "rating_pairs" : "rating_candidates");
}

void checkTablesFit(const Ratings& ratings, const fs::path& file, const DataSpec& spec) {
  std::vector<std::string> limits;
  std::vector<std::string> cures;
  const auto check = [&](Input input, std::string_view what, int64_t count) {
    const int64_t limit = spec.inputs[input].limit;
    if (limit == 0 || count <= limit)
      return;
    limits.push_back(fmt::format("{} {}", limit, what));
    cures.push_back(
        fmt::format("-D {}={}", argumentsOf(spec).text(fmt::format("{}_constant", what)), count));
  };
  check(User, "users", std::ssize(ratings.userIds));
  check(Item, "items", std::ssize(ratings.itemIds));
  if (!cures.empty())
    throw Error("{} has {} and {}, but the model has room for {}; compile it with `{}`",
                file.string(), counted(ratings.userIds.size(), "user", "users"),
                counted(ratings.itemIds.size(), "item", "items"), fmt::join(limits, " and "),
                fmt::join(cures, " "));
}

/// Calls `visit` on each of the vectors, in the order in which an index has them.
template <typename Visit>
void forEachPart(Ratings& ratings, Visit visit) {
  visit(ratings.userIds);
  visit(ratings.itemIds);
  visit(ratings.items);
  visit(ratings.starts);
  visit(ratings.heldOut);
}

/// The index holds all the ratings, so only the rank that makes it reads the file.
class RatingsDataset : public Dataset {
public:
  uint64_t fingerprint() const final {
    return Digest()
        .add(ratings.starts)
        .addExcerpts(std::as_bytes(std::span(ratings.items)))
        .add(ratings.heldOut)
        .value();
  }

protected:
  explicit RatingsDataset(IndexReader& index) : file(index.readPath()), summary(index.read()) {
    forEachPart(ratings, [&]<typename Part>(Part& part) { part = index.read<Part>(); });
  }

  int64_t itemCount() const { return std::ssize(ratings.itemIds); }

  std::string file;
  std::string summary;
  Ratings ratings;
};

/// The training ratings, and then so many copies of them in which each draws another item.
class PairDataset final : public RatingsDataset {
public:
  PairDataset(IndexReader& index, const DataSpec& spec)
      : RatingsDataset(index), negatives_(argumentsOf(spec).integer("negatives", 0, kMaxCount)) {
    for (int64_t rating = 0; rating < ratingCount(); rating += kSignpostGap)
      signposts_.push_back(userOf(rating, signposts_.empty() ? 0 : signposts_.back()));
  }

  int64_t size() const override { return ratingCount() * (1 + negatives_); }

  void read(int64_t sample, Random random, Destinations inputs) const override {
    const bool isRated = sample < ratingCount();
    const int64_t rating = sample % ratingCount();
    put(inputs[User], 0, userOf(rating, signposts_[rating / kSignpostGap]));
    put(inputs[Item], 0,
        isRated ? ratings.items[sample] : static_cast<int32_t>(random.below(itemCount())));
    put<int32_t>(inputs[Label], 0, isRated ? 1 : 0);
  }

  std::string sampleName(int64_t sample) const override {
    return fmt::format("{}[{}]", file, sample);
  }

  std::string description() const override {
    return fmt::format("{} with {} each, from {}: {}", counted(ratingCount(), "rating", "ratings"),
                       counted(negatives_, "negative", "negatives"), file, summary);
  }

private:
  /// A table of every rating's user would cost each sample a wait for memory.
  static constexpr int64_t kSignpostGap = 128;

  int64_t ratingCount() const { return std::ssize(ratings.items); }

  /// Searches on from `user`.
  int32_t userOf(int64_t rating, int32_t user) const {
    while (ratings.starts[user + 1] <= rating)
      ++user;
    return user;
  }

  int64_t negatives_;
  /// The user of every so many training ratings.
  std::vector<int32_t> signposts_;
};

/// For each user, items that are not among the user's training items, and last the held-out one.
class CandidateDataset final : public RatingsDataset {
public:
  CandidateDataset(IndexReader& index, const DataSpec& spec)
      : RatingsDataset(index), candidates_(spec.inputs[Item].shape.front()),
        takesAll_(argumentsOf(spec).choice("candidates", {"drawn", "all"}) == 1) {}

  int64_t size() const override { return std::ssize(ratings.userIds); }

  void read(int64_t user, Random random, Destinations inputs) const override {
    const std::span own =
        std::span(ratings.items)
            .subspan(ratings.starts[user], ratings.starts[user + 1] - ratings.starts[user]);
    // The held-out item is one of these, so there is at least one.
    const int64_t others = itemCount() - std::ssize(own);
    std::unordered_set<int32_t> later;
    for (int64_t at = candidates_ - 1; at >= 0; --at) {
      const bool isHeldOut = at == candidates_ - 1;
      const int32_t item = isHeldOut
                               ? ratings.heldOut[user]
                               : otherItem(own, takesAll_ ? at % others : random.below(others));
      put(inputs[User], at, static_cast<int32_t>(user));
      put(inputs[Item], at, item);
      put<int32_t>(inputs[Label], at, isHeldOut ? 1 : 0);
      put(inputs[ItemId], at, later.insert(item).second ? ratings.itemIds[item] : kNoId);
    }
  }

  std::string sampleName(int64_t user) const override {
    return fmt::format("user {}", ratings.userIds[user]);
  }

  std::string description() const override {
    return fmt::format("the latest item of {}, among {}, from {}", counted(size(), "user", "users"),
                       takesAll_ ? "all that each has not rated before"
                                 : counted(candidates_, "candidate", "candidates"),
                       file);
  }

private:
  /// Item `number`, from 0, of those that are not in `own`, which is sorted.
  static int32_t otherItem(std::span<const int32_t> own, int64_t number) {
    // Below an item of `own` lie as many others as its value exceeds its place by.
    const auto* after =
        std::partition_point(own.data(), own.data() + own.size(), [&](const int32_t& item) {
          return item - (&item - own.data()) <= number;
        });
    return static_cast<int32_t>(number + (after - own.data()));
  }

  int64_t candidates_;
  bool takesAll_;
};

std::string summarize(const Ratings& ratings, int64_t minRatings, const LeftOut& leftOut) {
  std::string text = fmt::format("{} and {}", counted(ratings.userIds.size(), "user", "users"),
                                 counted(ratings.itemIds.size(), "item", "items"));
  if (leftOut.users > 0)
    text += fmt::format("; left out {} with fewer than {} ratings",
                        counted(leftOut.users, "user", "users"), minRatings);
  if (leftOut.repeats > 0)
    text += "; left out " + counted(leftOut.repeats, "repeated rating", "repeated ratings");
  return text;
}

bool recognisesRatings(const DataRequest& request) {
  return request.spec.stages.front().name == "ratings";
}

bool indexRatings(const DataRequest& request, IndexWriter& index) {
  const DataSpec& spec = request.spec;
  checkInputs(spec);
  const fs::path file = findRatingsFile(request.path);
  if (const fs::path& training = request.options.trainingPath;
      !training.empty() && !fs::equivalent(findRatingsFile(training), file))
    throw Error("{} would number its users and items otherwise than the training data; leave out "
                "--eval-data, since each user's latest rating is held out",
                file.string());

  const int64_t minRatings = argumentsOf(spec).integer("min_ratings", 1, kMaxCount);
  LeftOut leftOut;
  Ratings ratings = readRatings(file, minRatings, leftOut);
  if (ratings.items.empty())
    throw Error("no user in {} has rated a second item, so there is none to train on",
                file.string());
  checkTablesFit(ratings, file, spec);
  index.writePath(file);
  index.write(summarize(ratings, minRatings, leftOut));
  forEachPart(ratings, [&](const auto& part) { index.write(part); });
  return true;
}

std::unique_ptr<Dataset> openRatings(IndexReader& index, const DataSpec& spec) {
  checkInputs(spec);
  if (spec.purpose == Purpose::Train)
    return std::make_unique<PairDataset>(index, spec);
  return std::make_unique<CandidateDataset>(index, spec);
}

} // namespace

const Reader kRatingsReader = {"ratings", recognisesRatings, indexRatings, openRatings,
                               /*indexesAllSplits=*/true};

} // namespace tb::runtime
