#include "test/cuda/launch/launch.h"

#include "test/cuda/device/call.h"
#include "test/cuda/device/settings.h"
#include "test/cuda/launch/access_checker.h"
#include "test/cuda/launch/fiber.h"
#include "test/cuda/launch/warp.h"

#include <algorithm>
#include <cstring>

namespace tb::stand_in {
namespace {

bool isDescending() {
  std::string order = setting("THREAD_ORDER");
  require(order.empty() || order == "ascending" || order == "descending",
          "TB_STANDIN_THREAD_ORDER is neither ascending nor descending: ", order);
  return order == "descending";
}

/// At least `count` fibers, kept from launch to launch.
std::span<Fiber> fiberPool(size_t count) {
  static auto* pool = new std::vector<Fiber>;
  pool->resize(std::max(pool->size(), count));
  return *pool;
}

/// One launch in progress. Kernel code always runs on a fiber, so that a breach can abandon it.
class Grid {
public:
  Grid(const Launch& launch, DeviceMemory& memory)
      : launch_(launch), checker_(*launch.kernel, launch.library->variables(), memory),
        fibers_(fiberPool(launch.threads)), stops_(launch.threads) {
    for (Address argument : launch.arguments)
      arguments_.push_back(argument | (arguments_.size() + 1) << abi::kTagShift);
  }

  void run(Effects& effects) {
    running = this;
    for (uint32_t step = 0; step < launch_.blocks; ++step) {
      block_ = inOrder(step, launch_.blocks);
      checker_.beginBlock();
      if (launch_.kernel->hasMeetings) {
        runBlockOnFibers();
      } else {
        fibers_[0].reset(runAllThreads);
        resume(0);
      }
    }
    checker_.collect(effects);
  }

  static void* access(uint64_t address, uint64_t bytes, uint64_t alignment, uint64_t isWrite) {
    Grid& grid = *running;
    try {
      return grid.checker_.access(grid.thread_, address, bytes, alignment, isWrite);
    } catch (const Breach& breach) {
      grid.failure_ =
          std::make_exception_ptr(Breach(breach.result, text("block ", grid.block_, ", thread ",
                                                             grid.thread_, ": ", breach.what())));
    }
    grid.fiber_->suspend();
    std::abort();
  }

  static void accessLanes(const uint64_t* addresses, char* values, uint64_t mask, uint64_t bytes,
                          uint64_t alignment, uint64_t isWrite) {
    for (; mask != 0; mask &= mask - 1) {
      int lane = std::countr_zero(mask);
      void* memory = access(addresses[lane], bytes, alignment, isWrite);
      void* value = values + lane * bytes;
      std::memcpy(isWrite ? memory : value, isWrite ? value : memory, bytes);
    }
  }

  static uint64_t meet(uint64_t site, abi::Meeting meeting, uint64_t mask, uint64_t value,
                       uint64_t lane, uint64_t clamp) {
    Stop& stop = running->stops_[running->thread_];
    stop = {site, meeting, mask, value, lane, clamp};
    running->fiber_->suspend();
    return stop.result;
  }

  static uint64_t readRegister(abi::Register which) {
    const Grid& grid = *running;
    uint32_t values[] = {grid.thread_, grid.block_, grid.launch_.threads, grid.launch_.blocks};
    return values[static_cast<size_t>(which)];
  }

private:
  uint32_t inOrder(uint32_t step, uint32_t count) const {
    return isDescending_ ? count - 1 - step : step;
  }

  static void runAllThreads() {
    Grid& grid = *running;
    for (uint32_t step = 0; step < grid.launch_.threads; ++step) {
      grid.thread_ = grid.inOrder(step, grid.launch_.threads);
      grid.launch_.kernel->runThread(grid.arguments_.data());
    }
    grid.fiber_->suspend();
  }

  static void runOneThread() {
    Grid& grid = *running;
    grid.launch_.kernel->runThread(grid.arguments_.data());
    grid.stops_[grid.thread_] = {};
    grid.fiber_->suspend();
  }

  void resume(uint32_t thread) {
    thread_ = thread;
    fiber_ = &fibers_[thread];
    fiber_->resume();
    if (failure_)
      std::rethrow_exception(failure_);
  }

  /// Runs a warp until each of its threads has exited or reached a barrier.
  void runWarp(uint32_t warp) {
    uint32_t first = warp * kWarpSize;
    std::span stops(&stops_[first], std::min(kWarpSize, launch_.threads - first));
    while (true) {
      for (uint32_t step = 0; step < stops.size(); ++step)
        resume(first + inOrder(step, stops.size()));
      if (std::ranges::none_of(stops, &Stop::needsWarp))
        return;
      exchange(stops);
    }
  }

  void runBlockOnFibers() {
    for (Fiber& fiber : fibers_.first(launch_.threads))
      fiber.reset(runOneThread);
    uint32_t warps = (launch_.threads + kWarpSize - 1) / kWarpSize;
    do {
      for (uint32_t step = 0; step < warps; ++step)
        runWarp(inOrder(step, warps));
      for (uint32_t thread = 1; thread < launch_.threads; ++thread)
        if (stops_[thread].site != stops_[0].site)
          breach(CUDA_ERROR_LAUNCH_FAILED, "divergence: threads 0 and ", thread, " of block ",
                 block_, " do not reach the same barrier");
      checker_.passBarrier();
    } while (stops_[0].site != Stop::kExited);
  }

  /// The lock lets one kernel run at a time.
  static inline Grid* running = nullptr;

  const Launch& launch_;
  AccessChecker checker_;
  std::span<Fiber> fibers_;
  std::vector<Stop> stops_;
  std::vector<uint64_t> arguments_;
  bool isDescending_ = isDescending();
  uint32_t block_ = 0;
  uint32_t thread_ = 0;
  Fiber* fiber_ = nullptr;
  std::exception_ptr failure_;
};

} // namespace

const abi::Hooks& kernelHooks() {
  static constexpr abi::Hooks kHooks = {Grid::access, Grid::accessLanes, Grid::meet,
                                        Grid::readRegister};
  return kHooks;
}

void runKernel(const Launch& launch, DeviceMemory& memory, Effects& effects) {
  Grid(launch, memory).run(effects);
}

} // namespace tb::stand_in
