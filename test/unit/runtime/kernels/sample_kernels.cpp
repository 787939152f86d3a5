// The two phases of a kernel that computes y = reverse(x * w), one element a task.

#include <cstdint>

extern "C" void multiply(void* const* arguments, int64_t task, void* scratch, void* workspace) {
  auto* product = static_cast<float*>(scratch);
  *product = static_cast<float*>(arguments[0])[task] * static_cast<float*>(arguments[1])[task];
  static_cast<float*>(workspace)[task] = *product;
}

extern "C" void reverse(void* const* arguments, int64_t task, void* /*scratch*/, void* workspace) {
  constexpr int64_t kLast = 3;
  static_cast<float*>(arguments[2])[task] = static_cast<float*>(workspace)[kLast - task];
}
