#include "runtime/cuda/waiter.h"

#include "runtime/comm/communicator.h"
#include "runtime/comm/watchdog.h"
#include "runtime/cuda/gpu.h"
#include "runtime/support/error.h"

#include <chrono>
#include <future>
#include <thread>

namespace tb::runtime::cuda {
namespace {

/// The GPU is idle from the end of a step until this thread notices, so it does not sleep until a
/// nap is small beside the step.
constexpr std::chrono::milliseconds kSpinTime{100};
constexpr std::chrono::microseconds kNap{200};

} // namespace

void Waiter::forStream(CUstream stream, std::string_view what) const {
  until([&] { return hasCompleted(driver().cuStreamQuery.unchecked(stream), what); }, what);
}

void Waiter::forEvent(CUevent event, std::string_view what) const {
  until([&] { return hasCompleted(driver().cuEventQuery.unchecked(event), what); }, what);
}

void Waiter::forCall(std::function<void()> call, std::string_view what) const {
  std::packaged_task<void()> task([gpu = gpu_, call = std::move(call)] {
    const GpuContext context(gpu);
    call();
  });
  std::future<void> result = task.get_future();
  std::thread(std::move(task)).detach();
  until([&] { return result.wait_for(kNap) == std::future_status::ready; }, what);
  result.get();
}

void Waiter::until(const std::function<bool()>& done, std::string_view what) const {
  const auto start = Watchdog::Clock::now();
  std::string description;
  while (!done()) {
    if (Collectives* collectives = communicator_.collectives())
      collectives->progress();
    if (check_)
      check_();
    if (Watchdog::Clock::now() - start < kSpinTime) {
      std::this_thread::yield();
      continue;
    }
    if (description.empty())
      description = fmt::format("{} on GPU {}", what, gpu_);
    communicator_.watchdog().check(start, description);
    std::this_thread::sleep_for(kNap);
  }
}

/// A kernel's fault shows only at a later call, which is usually one of these queries.
bool Waiter::hasCompleted(CUresult status, std::string_view what) const {
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY)
    throw Error("GPU {} failed during {}: {}; compute-sanitizer can find the kernel", gpu_, what,
                describe(status));
  return status == CUDA_SUCCESS;
}

} // namespace tb::runtime::cuda
