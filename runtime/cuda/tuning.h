#pragma once

#include "runtime/cuda/plan.h"

namespace tb::runtime::cuda {

struct Choice {
  std::string id;
  Plan plan;
};

/// Gives no plan unless the problem still has a usable candidate with that id.
Plan findPlan(const Problem& problem, std::string_view id);

/// Measures the first few usable candidates with `seconds`. Each goes to `tryOut` before that, and
/// is passed over if that throws: a library may find only then that it cannot run one. Throws if
/// none is usable.
Choice fastestPlan(const Problem& problem, const std::function<void(const Plan&)>& tryOut,
                   const std::function<double(const Plan&)>& seconds);

} // namespace tb::runtime::cuda
