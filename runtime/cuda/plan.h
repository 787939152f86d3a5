// What cuDNN and cuBLASLt have in common: each offers several ways to compute one problem.

#pragma once

#include "runtime/cuda/options.h"

#include <cuda.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace tb::runtime::cuda {

/// A launch's arguments, in the artifact's order.
using Operands = std::array<CUdeviceptr, 3>;

/// Enqueues one way to compute a problem.
using Plan = std::function<void(const Operands&)>;

struct Candidate {
  /// Means the same in any run with the same problem, GPU and library.
  std::string id;
  /// Gives no plan if this way turns out not to be supported, or to need too much workspace.
  std::function<Plan()> build;
  /// Slow, and worth trying only if there is nothing else.
  bool isLastResort = false;
};

struct Problem {
  /// The library, its version, and all that it is told of the computation.
  std::string description;
  /// Those that the `Numerics` allow, the most promising first.
  std::vector<Candidate> candidates;
};

/// What all library calls share.
struct CallSite {
  CUstream stream = nullptr;
  CUdeviceptr workspace = 0;
  uint64_t workspaceBytes = 0;
  Numerics numerics;
};

} // namespace tb::runtime::cuda
