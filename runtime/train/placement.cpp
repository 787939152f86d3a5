#include "runtime/train/placement.h"

#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/target_choice.h"
#include "runtime/report/format.h"
#include "runtime/support/error.h"

#include <unistd.h>

#include <algorithm>
#include <limits>

namespace tb::runtime {
namespace {

/// Targets may round differently, and replicas must not drift apart. So where hosts differ, all
/// take the least preferred of their choices.
const schema::Target& agreeOnTarget(const Artifact& artifact, const RunOptions& options,
                                    Communicator& communicator) {
  if (options.device == "cuda")
    throw Error("--device cuda: this tbrun runs only on CPUs; use --device cpu");
  const auto& targets = *artifact.program().targets();
  const schema::Target* mine = &chooseCpuTarget(artifact, options.target);
  flatbuffers::uoffset_t index = 0;
  while (targets.Get(index) != mine)
    ++index;
  const schema::Target* agreed = targets.Get(std::ranges::max(gatherOne(communicator, index)));
  return chooseCpuTarget(artifact, agreed->name()->string_view());
}

ThreadPlan chooseThreads(const RunOptions& options, Communicator& communicator, Log& log) {
  const CpuSet mine = affinity();
  const std::vector<CpuSet> hostRanks = gatherOnHost(communicator, mine);
  const std::optional<double> quota = cpuQuota();
  if (const int idle = idleCpus(affinity(getppid()), hostRanks, quota);
      idle > 0 && startedByLauncher())
    log.warn("mpirun has bound this rank to {} and left {} idle; give it --bind-to none",
             formatCount(static_cast<int64_t>(mine.count()), "CPU"), idle);

  const bool loads = !options.data.empty() || !options.evalData.empty();
  return planThreads(options.threads.value_or(cpuShare(mine, hostRanks, quota)),
                     loads ? options.loaderThreads : 0);
}

} // namespace

Placement::Placement(const Artifact& artifact, const RunOptions& options,
                     Communicator& communicator, Log& log)
    : artifact_(artifact), options_(options), communicator_(communicator), log_(log),
      target_(agreeOnTarget(artifact, options, communicator)),
      threads_(chooseThreads(options, communicator, log)) {
  log.info("device: {}; {}, each with {} and {}", target_.name()->string_view(),
           formatCount(communicator.ranks(), "rank"),
           formatCount(threads_.compute, "compute thread"),
           formatCount(threads_.loader, "loader thread"));
}

std::unique_ptr<Device> Placement::createDevice(const MemoryNeed& besides) const {
  constexpr uint64_t kUnknown = std::numeric_limits<uint64_t>::max();
  MemoryNeed need = deviceMemoryNeed(artifact_, target_, threads_.compute);
  need += besides;
  need.fixed += collectiveMemoryBytes(target_, communicator_.ranks());

  // No rank gets past these gathers, and allocates, before all have looked.
  const std::vector<MemoryNeed> needs = gatherOnHost(communicator_, need);
  const uint64_t available = std::ranges::min(
      gatherOnHost(communicator_, std::min(availableMemoryBytes().value_or(kUnknown),
                                           options_.maxMemory.value_or(kUnknown))));
  checkMemory(needs, available, artifact_.program().batch());
  log_.info("memory: about {} a rank", formatBytes(need.total()));
  return createCpuDevice(target_, threads_.compute, communicator_.collectives());
}

} // namespace tb::runtime
