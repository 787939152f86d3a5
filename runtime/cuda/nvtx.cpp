#include "runtime/cuda/nvtx.h"

// Some distributions package this header apart from the toolkit.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

void tb::runtime::cuda::pushRange(const char* name) { nvtxRangePushA(name); }
void tb::runtime::cuda::popRange() { nvtxRangePop(); }
#else
void tb::runtime::cuda::pushRange(const char* /*name*/) {}
void tb::runtime::cuda::popRange() {}
#endif
