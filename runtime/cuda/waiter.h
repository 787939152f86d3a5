#pragma once

#include "runtime/cuda/driver.h"

#include <functional>
#include <string_view>

namespace tb::runtime {
class Communicator;
} // namespace tb::runtime

namespace tb::runtime::cuda {

/// Waits by polling. A blocking call would never return once another rank had failed, and could
/// neither hear of that nor keep a deadline. Each wait is told `what` it is for, for messages.
class Waiter {
public:
  Waiter(int gpu, Communicator& communicator) : gpu_(gpu), communicator_(communicator) {}

  /// Has every wait call `check`, which may throw, again and again.
  void watch(std::function<void()> check) { check_ = std::move(check); }

  void forStream(CUstream stream, std::string_view what) const;
  void forEvent(CUevent event, std::string_view what) const;

  /// Makes a call that may block, on another thread with the same GPU. If the wait fails that
  /// thread goes on, so `call` must own all that it uses.
  void forCall(std::function<void()> call, std::string_view what) const;

private:
  void until(const std::function<bool()>& done, std::string_view what) const;
  bool hasCompleted(CUresult status, std::string_view what) const;

  int gpu_;
  Communicator& communicator_;
  std::function<void()> check_;
};

} // namespace tb::runtime::cuda
