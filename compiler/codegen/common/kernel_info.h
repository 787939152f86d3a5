#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tb {

/// What a kernel takes its arguments to be aligned to. No load is faster for a promise of more.
inline constexpr int64_t kKernelAlignment = 16;

/// One parallel loop of a kernel. The artifact's schema gives the calling conventions.
struct Phase {
  std::string symbol;
  int64_t tasks = 1;
};

/// What the runtime needs to know to run a kernel. A library call has no phases.
struct KernelInfo {
  std::vector<Phase> phases;
  int64_t scratchBytes = 0;
  int64_t workspaceBytes = 0;
  int64_t flops = 0;
};

} // namespace tb
