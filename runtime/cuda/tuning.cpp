#include "runtime/cuda/tuning.h"

#include "runtime/support/error.h"

#include <algorithm>
#include <limits>

namespace tb::runtime::cuda {
namespace {

/// Each costs some milliseconds to build and to time, for each of a model's hundred problems.
constexpr int kMaxTimed = 8;

} // namespace

Plan findPlan(const Problem& problem, std::string_view id) {
  const auto match = std::ranges::find(problem.candidates, id, &Candidate::id);
  return match == problem.candidates.end() ? nullptr : match->build();
}

Choice fastestPlan(const Problem& problem, const std::function<void(const Plan&)>& tryOut,
                   const std::function<double(const Plan&)>& seconds) {
  Choice best;
  double bestSeconds = std::numeric_limits<double>::infinity();
  bool hasPreferred = false;
  int timed = 0;
  std::string cause =
      "--nondeterministic and --tf32 allow more, and a smaller -D batch needs less workspace";
  for (const Candidate& candidate : problem.candidates) {
    if (timed == kMaxTimed || (candidate.isLastResort && hasPreferred))
      break;
    Plan plan = candidate.build();
    if (!plan)
      continue;
    try {
      tryOut(plan);
    } catch (const Error& error) {
      cause = error.what();
      continue;
    }
    const double time = seconds(plan);
    ++timed;
    hasPreferred = !candidate.isLastResort;
    if (time < bestSeconds) {
      bestSeconds = time;
      best = {candidate.id, std::move(plan)};
    }
  }
  if (!best.plan)
    throw Error("there is no usable plan for the {}; {}", problem.description, cause);
  return best;
}

} // namespace tb::runtime::cuda
