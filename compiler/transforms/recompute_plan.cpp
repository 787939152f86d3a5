#include "compiler/transforms/recompute_plan.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <set>

namespace tb {
namespace {

/// A value this many times smaller than the one that is dropped is kept for it, not computed again.
/// That covers per-channel statistics, which would take a whole layer to get back.
constexpr int64_t kNegligible = 64;
/// Bounds the work that one choice adds.
constexpr size_t kMaxChain = 32;

/// The lifetimes of an order's values.
class Lifetimes {
public:
  /// One write of a value, and the steps that read it.
  struct Version {
    size_t written;
    std::vector<size_t> reads;

    size_t end() const { return reads.empty() ? written : reads.back(); }
  };

  Lifetimes(const Dataflow& flow, const Order& order)
      : versions_(flow.values.size()), live_(order.size() + 1) {
    for (size_t step = 0; step < order.size(); ++step) {
      for (const size_t value : flow.kernels[order[step]].reads)
        versions_[value].back().reads.push_back(step);
      for (const size_t value : flow.kernels[order[step]].writes)
        versions_[value].push_back({step});
    }
    for (size_t value = 0; value < versions_.size(); ++value)
      for (const Version& version : versions_[value]) {
        live_[version.written] += flow.values[value].bytes;
        live_[version.end() + 1] -= flow.values[value].bytes;
      }
    std::partial_sum(live_.begin(), live_.end(), live_.begin());
  }

  size_t fullestStep() const { return std::ranges::max_element(live_) - live_.begin(); }
  int64_t peak() const { return live_[fullestStep()]; }

  /// Lower is better: the peak, and then the number of steps that reach it.
  std::pair<int64_t, int64_t> rank() const { return {peak(), std::ranges::count(live_, peak())}; }

  /// The version that a kernel inserted before `step` would read, or null.
  const Version* before(size_t value, size_t step) const {
    const Version* latest = nullptr;
    for (const Version& version : versions_[value])
      if (version.written < step)
        latest = &version;
    return latest;
  }

private:
  std::vector<std::vector<Version>> versions_;
  std::vector<int64_t> live_;
};

/// Kernels to run again before `step`. The last gives the value that is dropped.
struct Choice {
  size_t step = 0;
  Order chain;
  /// At the fullest step.
  int64_t freedBytes = 0;
  double cost = 0;
};

class Chooser {
public:
  Chooser(const Dataflow& flow, const Lifetimes& lifetimes)
      : flow_(flow), lifetimes_(lifetimes), fullest_(lifetimes.fullestStep()) {}

  /// The most promising first.
  std::vector<Choice> choices() const {
    std::vector<Choice> all;
    for (size_t value = 0; value < flow_.values.size(); ++value)
      if (std::optional<Choice> choice = drop(value))
        all.push_back(std::move(*choice));
    std::ranges::sort(all, std::greater<>(), [](const Choice& choice) {
      return std::pair(static_cast<double>(choice.freedBytes) / choice.cost, choice.chain.back());
    });
    return all;
  }

private:
  std::optional<Choice> drop(size_t value) const {
    const auto [producer, bytes] = flow_.values[value];
    const Lifetimes::Version* version = lifetimes_.before(value, fullest_);
    if (version == nullptr || version->end() <= fullest_ || !flow_.kernels[producer].isRepeatable)
      return std::nullopt;
    Choice choice{.step = *std::ranges::lower_bound(version->reads, fullest_), .freedBytes = bytes};
    std::set<size_t> seen;
    if (choice.step == fullest_ || !extend(choice, producer, bytes / kNegligible, seen) ||
        choice.freedBytes <= 0)
      return std::nullopt;
    return choice;
  }

  /// Adds `kernel` to the chain, after what it needs. Fails if the chain grows too long.
  bool extend(Choice& choice, size_t kernel, int64_t keptBytes, std::set<size_t>& seen) const {
    for (const size_t value : flow_.kernels[kernel].reads) {
      const auto [producer, bytes] = flow_.values[value];
      const size_t end = lifetimes_.before(value, choice.step)->end();
      if (end >= choice.step || !seen.insert(value).second ||
          std::ranges::count(choice.chain, producer) > 0)
        continue;
      if (bytes <= keptBytes || !flow_.kernels[producer].isRepeatable)
        choice.freedBytes -= end < fullest_ ? bytes : 0;
      else if (!extend(choice, producer, keptBytes, seen))
        return false;
    }
    choice.chain.push_back(kernel);
    choice.cost += flow_.kernels[kernel].cost;
    return choice.chain.size() <= kMaxChain;
  }

  const Dataflow& flow_;
  const Lifetimes& lifetimes_;
  size_t fullest_;
};

/// Drops the runs of repeatable kernels whose results nothing reads.
Order withoutUnread(const Dataflow& flow, const Order& order) {
  std::vector<bool> isWanted(flow.values.size());
  Order kept;
  for (size_t step = order.size(); step-- > 0;) {
    const Dataflow::Kernel& kernel = flow.kernels[order[step]];
    if (kernel.isRepeatable &&
        std::ranges::none_of(kernel.writes, [&](size_t value) { return isWanted[value]; }))
      continue;
    for (const size_t value : kernel.writes)
      isWanted[value] = false;
    for (const size_t value : kernel.reads)
      isWanted[value] = true;
    kept.push_back(order[step]);
  }
  std::ranges::reverse(kept);
  return kept;
}

/// With `sharesRuns`, what the chain computes on the way also serves for its own next run.
Order apply(const Dataflow& flow, Order order, const Choice& choice, bool sharesRuns) {
  const auto at = [&] { return order.begin() + static_cast<ptrdiff_t>(choice.step); };
  for (size_t link = 0; sharesRuns && link + 1 < choice.chain.size(); ++link)
    if (const auto next = std::find(at(), order.end(), choice.chain[link]); next != order.end())
      order.erase(next);
  order.insert(at(), choice.chain.begin(), choice.chain.end());
  return withoutUnread(flow, order);
}

std::optional<Order> improve(const Dataflow& flow, const Order& order, const Lifetimes& lifetimes) {
  for (const Choice& choice : Chooser(flow, lifetimes).choices())
    for (const bool sharesRuns : {true, false})
      if (Order next = apply(flow, order, choice, sharesRuns);
          Lifetimes(flow, next).rank() < lifetimes.rank())
        return next;
  return std::nullopt;
}

} // namespace

Order planRecomputation(const Dataflow& flow, int64_t limit) {
  Order order(flow.kernels.size());
  std::iota(order.begin(), order.end(), 0);
  for (Lifetimes lifetimes(flow, order); lifetimes.peak() > limit;
       lifetimes = Lifetimes(flow, order)) {
    std::optional<Order> better = improve(flow, order, lifetimes);
    if (!better)
      break;
    order = std::move(*better);
  }
  return order;
}

} // namespace tb
