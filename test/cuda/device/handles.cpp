#include "test/cuda/device/handles.h"

namespace tb::stand_in {

uintptr_t newHandle() {
  // Above the special stream handles, and where nothing is mapped.
  static uintptr_t last = uintptr_t{1} << 44;
  return last += 16;
}

} // namespace tb::stand_in
