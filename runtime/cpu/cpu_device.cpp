#include "runtime/cpu/cpu_device.h"

#include "runtime/cpu/flush_denormals.h"
#include "runtime/cpu/kernel_library.h"
#include "runtime/cpu/mapped_memory.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/support/error.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <map>

namespace tb::runtime {
namespace {

/// Keeps each thread's scratch on pages of its own.
constexpr size_t kScratchAlignment = 4096;

/// A step of an entry point, with its symbols and addresses resolved.
struct Command {
  std::function<void()> run;
  /// What the profile shows for one call.
  ProfileRow label;
  int64_t calls = 0;
  std::chrono::duration<double> time{};
};

struct Phase {
  PhaseFunction function;
  int64_t tasks;
};

class CpuDevice final : public Device {
public:
  CpuDevice(const schema::Target& target, int threads, Collectives* collectives)
      : target_(target), collectives_(collectives),
        library_({target.code()->data(), target.code()->size()}), pool_(threads),
        scratchStride_((target.scratch_bytes() / kScratchAlignment + 1) * kScratchAlignment),
        arena_(target.arena_bytes(), pool_), scratch_(scratchStride_ * pool_.threads(), pool_) {
    for (const schema::Literal* literal : *target.literals())
      std::memcpy(arena_.data() + literal->offset(), literal->data()->data(),
                  literal->data()->size());
    for (const schema::Entry* entry : *target.entries())
      entries_.emplace(entry->name()->str(), resolveEntry(*entry));
  }

  std::string_view kind() const override { return "cpu"; }

  void write(const Variable& variable, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, address(variable, bytes.size()));
  }

  void read(const Variable& variable, std::span<std::byte> bytes) override {
    std::copy_n(address(variable, bytes.size()), bytes.size(), bytes.begin());
  }

  void run(std::string_view entry) override {
    const auto match = entries_.find(entry);
    if (match == entries_.end())
      throw Error("the program has no entry point `{}`", entry);
    const FlushDenormals flush;
    for (Command& command : match->second) {
      if (profiling_)
        runTimed(command);
      else
        command.run();
      if (collectives_ != nullptr)
        collectives_->progress();
    }
  }

  void startProfile() override {
    profiling_ = true;
    for (auto& [name, commands] : entries_)
      for (Command& command : commands) {
        command.calls = 0;
        command.time = {};
      }
  }

  std::vector<ProfileRow> profile() const override {
    std::vector<ProfileRow> rows;
    for (const auto& [name, commands] : entries_)
      for (const Command& command : commands) {
        if (command.calls == 0)
          continue;
        ProfileRow& row = rows.emplace_back(command.label);
        row.entry = name;
        row.calls = command.calls;
        row.seconds = command.time.count();
        row.flops *= static_cast<double>(command.calls);
        row.bytes *= static_cast<double>(command.calls);
      }
    return rows;
  }

private:
  static void runTimed(Command& command) {
    const auto start = std::chrono::steady_clock::now();
    command.run();
    command.time += std::chrono::steady_clock::now() - start;
    ++command.calls;
  }

  std::byte* address(const Variable& variable, size_t bytes) const {
    if (bytes != variable.bytes())
      throw Error("variable `{}` is {}, which takes {} bytes, not {}", variable.name,
                  variable.type(), variable.bytes(), bytes);
    return arena_.data() + target_.variable_offsets()->Get(variable.index);
  }

  std::span<std::byte> resolve(const schema::Span& span) const {
    return {arena_.data() + span.offset(), span.bytes()};
  }

  std::vector<Command> resolveEntry(const schema::Entry& entry) {
    std::vector<Command> commands;
    std::map<uint32_t, AllReduce*> sums;
    for (const schema::Step* step : *entry.steps()) {
      if (const auto* launch = step->action_as_Launch()) {
        commands.push_back(resolveLaunch(*launch));
      } else if (const auto* copy = step->action_as_Copy()) {
        commands.push_back(resolveCopy(*copy));
      } else if (collectives_ == nullptr) {
        continue; // A sum over one rank changes nothing.
      } else if (const auto* start = step->action_as_AllReduceStart()) {
        AllReduce* sum = sums[start->id()] = &planAllReduce(*start);
        commands.push_back({[sum] { sum->start(); }, {.name = "allreduce start"}});
      } else if (const auto* wait = step->action_as_AllReduceWait()) {
        commands.push_back(
            {[sum = sums.at(wait->id())] { sum->wait(); }, {.name = "allreduce wait"}});
      }
    }
    return commands;
  }

  Command resolveLaunch(const schema::Launch& launch) {
    const schema::Kernel& kernel = *target_.kernels()->Get(launch.kernel());
    ProfileRow label{.name = kernel.name()->str(),
                     .location = flatbuffers::GetString(launch.location()),
                     .flops = static_cast<double>(kernel.flops())};
    std::vector<void*> arguments;
    for (const schema::Span* argument : *launch.arguments()) {
      arguments.push_back(resolve(*argument).data());
      label.bytes += static_cast<double>(argument->bytes());
    }
    std::vector<Phase> phases;
    for (const schema::Phase* phase : *kernel.phases())
      phases.push_back({library_.function(phase->symbol()->str()), phase->tasks()});
    return {[this, phases, arguments] { runPhases(phases, arguments.data()); }, std::move(label)};
  }

  Command resolveCopy(const schema::Copy& copy) const {
    const std::span<std::byte> from = resolve(*copy.source());
    std::byte* to = resolve(*copy.destination()).data();
    return {[from, to] { std::memmove(to, from.data(), from.size()); },
            {.name = "copy", .bytes = 2 * static_cast<double>(from.size())}};
  }

  AllReduce& planAllReduce(const schema::AllReduceStart& start) {
    std::vector<std::span<std::byte>> buffers;
    for (const schema::Span* span : *start.spans())
      buffers.push_back(resolve(*span));
    return collectives_->planAllReduce(start.dtype(), std::move(buffers));
  }

  void runPhases(std::span<const Phase> phases, void* const* arguments) {
    std::byte* workspace = resolve(*target_.workspace()).data();
    for (const Phase& phase : phases)
      pool_.parallelFor(phase.tasks, [&](int64_t task, int thread) {
        phase.function(arguments, task, scratch_.data() + thread * scratchStride_, workspace);
      });
  }

  const schema::Target& target_;
  Collectives* collectives_;
  KernelLibrary library_;
  ThreadPool pool_;
  size_t scratchStride_;
  MappedMemory arena_;
  MappedMemory scratch_;
  std::map<std::string, std::vector<Command>, std::less<>> entries_;
  bool profiling_ = false;
};

} // namespace

std::unique_ptr<Device> createCpuDevice(const schema::Target& target, int threads,
                                        Collectives* collectives) {
  return std::make_unique<CpuDevice>(target, threads, collectives);
}

} // namespace tb::runtime
