#pragma once

#include "runtime/data/batch.h"
#include "runtime/train/split.h"

#include <set>

namespace tb::runtime {

/// Gives every rank the bad samples of all the ranks' batches, in rank order.
std::vector<BadSample> gatherBadSamples(Communicator& communicator, const Batch& batch);

/// The samples that a run has skipped. Each counts once, however many epochs meet it. All ranks
/// know all of them, so they agree on when the budget is spent.
class BadSamples {
public:
  BadSamples(int64_t budget, Communicator& communicator, Log& log)
      : budget_(budget), communicator_(communicator), log_(log) {}

  /// Every rank calls it for each of its batches. Names the samples that are new, and throws if
  /// there are more than the budget allows.
  void note(const Split& split, const Batch& batch);

  /// Returns whether the sample is new.
  bool insert(const Split& split, int64_t sample);

  bool contains(const Split& split, int64_t sample) const;

  /// How often any rank has skipped a sample in this launch, repeats included.
  int64_t skips() const { return skips_; }

  int64_t count() const { return std::ssize(known_); }

  /// For a checkpoint.
  std::string toText() const;

  /// Takes up those of a checkpoint's that are in `data` and still bad. All ranks call it.
  void restore(std::string_view text, const Data& data);

private:
  int64_t budget_;
  Communicator& communicator_;
  Log& log_;
  /// A data set's fingerprint and a sample's number. Two splits may be the same data.
  std::set<std::pair<uint64_t, int64_t>> known_;
  int64_t skips_ = 0;
};

} // namespace tb::runtime
