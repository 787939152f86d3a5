#pragma once

#include "test/cuda/device/handles.h"
#include "test/cuda/device/memory.h"
#include "test/cuda/device/timeline.h"

#include <set>

namespace tb::stand_in {

/// A GPU's primary context, from its first retain to its last release.
struct Context {
  static constexpr const char* kNoun = "context";

  /// The machine's number for the GPU.
  int gpu = 0;
  int retains = 0;
  DeviceMemory memory;
  PinnedMemory pinned;
  Timeline timeline;
  /// The distinct problems that each library operation has been given, in order.
  std::map<std::string, std::vector<std::string>> problems;
  /// Those that have run outside a capture.
  std::set<EngineUse> warmEngines;
};

void setCurrentContext(CUcontext handle);

/// The calling thread's context, whether or not it has had a fault. For calls that clean up.
std::shared_ptr<Context> currentContext();

/// The calling thread's context, which must not have had a fault.
std::shared_ptr<Context> healthyContext();

/// An object that may be used only while the context that it was made in is current.
struct InContext {
  std::shared_ptr<Context> context = healthyContext();
};

/// Looks up an object for a call that destroys it.
template <typename T>
std::shared_ptr<T> owned(const void* handle) {
  std::shared_ptr<T> object = Handles<T>::get(handle);
  if (object->context != currentContext())
    breach(CUDA_ERROR_INVALID_CONTEXT, "the ", T::kNoun, " belongs to another context");
  return object;
}

/// Looks up an object for any other call.
template <typename T>
std::shared_ptr<T> usable(const void* handle) {
  healthyContext();
  return owned<T>(handle);
}

} // namespace tb::stand_in
