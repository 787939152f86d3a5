#include "runtime/train/device_choice.h"

#include "runtime/cpu/target_choice.h"
#include "runtime/support/error.h"

#include <algorithm>

namespace tb::runtime {
namespace {

using Targets = std::vector<const schema::Target*>;

/// Those called `name`, if that is given.
Targets targetsFor(const Artifact& artifact, schema::Device device, std::string_view name) {
  Targets targets;
  for (const schema::Target* target : *artifact.program().targets())
    if (target->device() == device && (name.empty() || target->name()->string_view() == name))
      targets.push_back(target);
  return targets;
}

/// Targets may round differently, and replicas must not drift apart. So where hosts differ, all
/// take the least preferred of their choices.
DeviceChoice chooseCpu(const Artifact& artifact, const RunOptions& options,
                       Communicator& communicator, std::string reason) {
  const Targets targets = targetsFor(artifact, schema::Device::Cpu, {});
  const auto mine = std::ranges::find(targets, &chooseCpuTarget(artifact, options.target));
  const schema::Target* agreed =
      targets[std::ranges::max(gatherOne(communicator, mine - targets.begin()))];
  return {&chooseCpuTarget(artifact, agreed->name()->string_view()), std::move(reason)};
}

/// A launcher may show each rank all the GPUs of its host, or only its own.
const Gpu& gpuOfRank(const std::vector<Gpu>& gpus, const Communicator& communicator) {
  const std::vector<int> neighbours = communicator.hostRanks();
  const size_t localRank = std::ranges::find(neighbours, communicator.rank()) - neighbours.begin();
  return gpus[localRank % gpus.size()];
}

/// Null if there is none.
const schema::Target* firstThatRunsOn(const Targets& targets, int capability) {
  const auto match = std::ranges::find_if(
      targets, [&](const schema::Target* target) { return target->capability() <= capability; });
  return match == targets.end() ? nullptr : *match;
}

/// Why this rank cannot run any of `targets`. Empty if it can.
std::string obstacle(const Artifact& artifact, const Targets& targets, const HostGpus& host,
                     const Communicator& communicator) {
  const std::string hostName = HostCpu::detect().hostName;
  if (host.gpus.empty())
    return fmt::format("on host {}, {}", hostName, host.absence);
  const Gpu& gpu = gpuOfRank(host.gpus, communicator);
  if (firstThatRunsOn(targets, gpu.capability) != nullptr)
    return {};
  return fmt::format("the {} of host {} is too old for the {} code in {}: it needs `tbc compile "
                     "--target cuda:sm_{}`",
                     gpu.name, hostName, targets.back()->name()->string_view(), artifact.name(),
                     gpu.capability);
}

DeviceChoice chooseGpu(const Targets& targets, const Gpu& gpu, Communicator& communicator) {
  const int capability = std::ranges::min(gatherOne(communicator, gpu.capability));
  DeviceChoice choice{.target = firstThatRunsOn(targets, capability), .gpu = gpu};
  const auto uuids = gatherOne(communicator, gpu.uuid);
  for (int rank = 0; rank < communicator.ranks(); ++rank) {
    if (uuids[rank] == gpu.uuid)
      choice.gpuRanks.push_back(rank);
    choice.sharesGpus |= std::ranges::count(uuids, uuids[rank]) > 1;
  }
  return choice;
}

} // namespace

DeviceChoice chooseDevice(const Artifact& artifact, const RunOptions& options,
                          Communicator& communicator) {
  const Targets targets = targetsFor(artifact, schema::Device::Cuda, options.target);
  const bool hasCpuCode = !targetsFor(artifact, schema::Device::Cpu, {}).empty();
  const bool namesGpuTarget = !options.target.empty() && !targets.empty();
  if (options.device == "cpu" && namesGpuTarget)
    throw Error("--target {} is for a GPU, and does not go with --device cpu", options.target);
  const bool needsGpu = options.device == "cuda" || options.verify || namesGpuTarget;
  if (!needsGpu && (options.device == "cpu" || !options.target.empty()))
    return chooseCpu(artifact, options, communicator, {});

  if (targets.empty()) {
    if (needsGpu)
      throw Error("{} has no CUDA target{}; it was compiled for {}; compile it with `tbc compile "
                  "--target cpu --target cuda`{}",
                  artifact.name(), options.target.empty() ? "" : " " + options.target,
                  artifact.targetNames(), options.verify ? "" : ", or use --device cpu");
    return chooseCpu(artifact, options, communicator, "the artifact has no CUDA code");
  }

  if (options.verify && !hasCpuCode)
    throw Error("--verify needs CPU code to compare with, and {} has none; compile it with `tbc "
                "compile --target cpu --target cuda`",
                artifact.name());

  const HostGpus host = findGpus();
  const std::string mine = obstacle(artifact, targets, host, communicator);
  const std::vector<uint8_t> able = gatherOne<uint8_t>(communicator, mine.empty());
  const auto firstUnable = std::ranges::find(able, 0);
  if (firstUnable == able.end()) {
    DeviceChoice choice = chooseGpu(targets, gpuOfRank(host.gpus, communicator), communicator);
    choice.reason = needsGpu ? "" : "every rank has a GPU that can run it";
    return choice;
  }

  const std::string reason = shareText(communicator, mine, firstUnable - able.begin());
  if (!hasCpuCode)
    throw Error("{} has only CUDA code, and {}; to run on the CPU, compile it with `tbc compile "
                "--target cpu`",
                artifact.name(), reason);
  if (needsGpu)
    throw Error("cannot run on a GPU: {}; --device cpu needs none", reason);
  return chooseCpu(artifact, options, communicator, reason);
}

} // namespace tb::runtime
