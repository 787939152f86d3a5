#include "test/cuda/device/context.h"

namespace tb::stand_in {
namespace {

thread_local CUcontext current = nullptr;

} // namespace

void setCurrentContext(CUcontext handle) {
  if (handle)
    Handles<Context>::get(handle);
  current = handle;
}

std::shared_ptr<Context> currentContext() {
  if (!current)
    breach(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  return Handles<Context>::get(current);
}

std::shared_ptr<Context> healthyContext() {
  std::shared_ptr<Context> context = currentContext();
  context->timeline.throwFault();
  return context;
}

} // namespace tb::stand_in
