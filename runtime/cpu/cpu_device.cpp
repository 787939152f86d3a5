#include "runtime/cpu/cpu_device.h"

#include "runtime/cpu/flush_denormals.h"
#include "runtime/cpu/kernel_library.h"
#include "runtime/cpu/mapped_memory.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/device/commands.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>

namespace tb::runtime {
namespace {

/// Keeps each thread's scratch on pages of its own.
constexpr size_t kScratchAlignment = 4096;

/// A poll takes a few microseconds, and moves a piece of a sum: enough for several Gbit/s.
constexpr std::chrono::microseconds kProgressInterval{500};

struct Phase {
  PhaseFunction function;
  int64_t tasks;
};

class CpuDevice final : public Device {
public:
  CpuDevice(const schema::Target& target, int threads, Collectives* collectives, Batches batches)
      : target_(target), collectives_(collectives),
        library_({target.code()->data(), target.code()->size()}), pool_(threads),
        scratchStride_((target.scratch_bytes() / kScratchAlignment + 1) * kScratchAlignment),
        arena_(target.arena_bytes(), pool_), scratch_(scratchStride_ * pool_.threads(), pool_),
        commands_(target, batches, std::bind_front(&CpuDevice::resolveStep, this), planner()) {
    for (const schema::Literal* literal : *target.literals())
      std::memcpy(arena_.data() + literal->offset(), literal->data()->data(),
                  literal->data()->size());
  }

  std::string_view kind() const override { return "cpu"; }
  const schema::Target& target() const override { return target_; }

  void writeAt(uint64_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, arena_.data() + offset);
  }

  void readAt(uint64_t offset, std::span<std::byte> bytes) override {
    std::copy_n(arena_.data() + offset, bytes.size(), bytes.begin());
  }

  void run(std::string_view entry) override {
    const FlushDenormals flush;
    for (const Command& command : commands_.at(entry)) {
      execute(command);
      if (collectives_ != nullptr)
        execute(progress_);
    }
  }

  void runStep(const Turn& turn) override {
    const FlushDenormals flush;
    resolveStep(turn)();
  }

private:
  void execute(const Command& command) {
    if (!isProfiling())
      return command.run();
    const double start = profileClock();
    command.run();
    record(*command.label, {start, profileClock() - start});
  }

  std::span<std::byte> resolve(const schema::Span& span) const {
    return {arena_.data() + span.offset(), span.bytes()};
  }

  std::function<void()> resolveStep(const Turn& turn) {
    if (const auto* launch = turn.step->action_as_Launch())
      return resolveLaunch(*launch, turn.arguments());
    const std::span<std::byte> from = resolve(turn.source());
    std::byte* to = resolve(turn.destination()).data();
    return [from, to] { std::memmove(to, from.data(), from.size()); };
  }

  std::function<void()> resolveLaunch(const schema::Launch& launch,
                                      std::span<const schema::Span> spans) {
    std::vector<void*> arguments;
    for (const schema::Span& span : spans)
      arguments.push_back(resolve(span).data());
    std::vector<Phase> phases;
    for (const schema::Phase* phase : *target_.kernels()->Get(launch.kernel())->phases())
      phases.push_back({library_.function(phase->symbol()->str()), phase->tasks()});
    return [this, phases, arguments] { runPhases(phases, arguments.data()); };
  }

  std::optional<CommandTable::Planner> planner() {
    if (collectives_ == nullptr)
      return std::nullopt;
    const auto buffersOf = [this](const auto& start) {
      std::vector<std::span<std::byte>> buffers;
      for (const schema::Span* span : *start.spans())
        buffers.push_back(resolve(*span));
      return buffers;
    };
    return {{collectives_->ranks(),
             [=, this](const schema::AllReduceStart& start) -> AllReduce& {
               return collectives_->planAllReduce(start.dtype(), buffersOf(start));
             },
             [=, this](const schema::AllGatherStart& start) -> AllGather& {
               return collectives_->planAllGather(buffersOf(start));
             }}};
  }

  void runPhases(std::span<const Phase> phases, void* const* arguments) {
    std::byte* workspace = resolve(*target_.workspace()).data();
    for (const Phase& phase : phases)
      pool_.parallelFor(phase.tasks, [&](int64_t task, int thread) {
        phase.function(arguments, task, scratch_.data() + thread * scratchStride_, workspace);
        if (thread == 0 && collectives_ != nullptr)
          progressIfDue();
      });
  }

  /// A transfer moves only while it is polled, and would stall through a long kernel.
  void progressIfDue() {
    if (const auto now = std::chrono::steady_clock::now(); now >= progressDue_) {
      progressDue_ = now + kProgressInterval;
      collectives_->progress();
    }
  }

  const schema::Target& target_;
  Collectives* collectives_;
  KernelLibrary library_;
  ThreadPool pool_;
  size_t scratchStride_;
  MappedMemory arena_;
  MappedMemory scratch_;
  CommandTable commands_;
  std::chrono::steady_clock::time_point progressDue_;
  /// Moves the sums along between two kernels.
  ProfileRow progressLabel_{.name = "allreduce progress", .activity = Activity::Communication};
  Command progress_{[this] { collectives_->progress(); }, &progressLabel_};
};

} // namespace

std::unique_ptr<Device> createCpuDevice(const schema::Target& target, int threads,
                                        Collectives* collectives, Batches batches) {
  return std::make_unique<CpuDevice>(target, threads, collectives, batches);
}

} // namespace tb::runtime
