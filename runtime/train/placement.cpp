#include "runtime/train/placement.h"

#include "runtime/cpu/cpu_device.h"
#include "runtime/cpu/target_choice.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/report/format.h"
#include "runtime/support/error.h"
#include "runtime/train/session.h"

#include <unistd.h>

#include <algorithm>
#include <limits>

namespace tb::runtime {
namespace {

/// The copies of all variables that `--verify` holds at once.
constexpr uint64_t kSnapshots = 4;

Batches batchesOf(const RunOptions& options) {
  return options.accumulate > 1 ? Batches::Several : Batches::One;
}

uint64_t totalBytes(std::span<const Variable> variables) {
  uint64_t bytes = 0;
  for (const Variable& variable : variables)
    bytes += variable.bytes();
  return bytes;
}

/// NCCL refuses two ranks on one GPU.
Transport chooseTransport(const DeviceChoice& choice, Transport wanted) {
  if (choice.sharesGpus && wanted == Transport::Nccl)
    throw Error("--collectives nccl needs a GPU for each rank, and some ranks share one; run fewer "
                "ranks on a host, or use --collectives mpi");
  return choice.sharesGpus ? Transport::Mpi : wanted;
}

ThreadPlan chooseThreads(const RunOptions& options, bool kernelsOnCpu, Communicator& communicator,
                         Log& log) {
  const CpuSet mine = affinity();
  const std::vector<CpuSet> hostRanks = gatherOnHost(communicator, mine);
  const std::optional<double> quota = cpuQuota();
  if (const int idle = idleCpus(affinity(getppid()), hostRanks, quota);
      idle > 0 && startedByLauncher())
    log.warn("mpirun has bound this rank to {} and left {} idle; give it --bind-to none",
             formatCount(static_cast<int64_t>(mine.count()), "CPU"), idle);

  const int threads = options.threads.value_or(cpuShare(mine, hostRanks, quota));
  if (!options.hasData())
    return planThreads(kernelsOnCpu ? threads : 1, 0);
  if (kernelsOnCpu)
    return planThreads(threads, options.loaderThreads);
  // One thread drives a GPU, and it takes all the others to keep it fed.
  return {.compute = 1, .loader = options.loaderThreads.value_or(threads - 1)};
}

} // namespace

Placement::Placement(const Artifact& artifact, const RunOptions& options,
                     Communicator& communicator, Log& log)
    : artifact_(artifact), options_(options), communicator_(communicator), log_(log),
      choice_(chooseDevice(artifact, options, communicator)),
      threads_(chooseThreads(options, !choice_.gpu || options.verify, communicator, log)) {
  log.info("device: {}{}; {}, each with {} and {}", choice_.target->name()->string_view(),
           choice_.reason.empty() ? "" : ", since " + choice_.reason,
           formatCount(communicator.ranks(), "rank"),
           formatCount(threads_.compute, "compute thread"),
           formatCount(threads_.loader, "loader thread"));
}

std::optional<uint64_t> Placement::gpuMemoryBytes() const {
  if (!choice_.gpu)
    return std::nullopt;
  return choice_.target->arena_bytes() + totalBytes(prefetchedVariables());
}

std::unique_ptr<Device> Placement::createDevice(const MemoryNeed& besides,
                                                cuda::Choices& plans) const {
  constexpr uint64_t kUnknown = std::numeric_limits<uint64_t>::max();
  const MemoryNeed need = hostNeed() += besides;

  // No rank gets past these gathers, and allocates, before all have looked.
  const std::vector<MemoryNeed> needs = gatherOnHost(communicator_, need);
  const uint64_t available = std::ranges::min(
      gatherOnHost(communicator_, std::min(availableMemoryBytes().value_or(kUnknown),
                                           options_.maxMemory.value_or(kUnknown))));
  checkMemory(needs, available, artifact_.program().batch());
  log_.info("memory: about {} a rank{}", formatBytes(need.total()),
            choice_.gpu ? fmt::format(", and {} on its GPU", formatBytes(*gpuMemoryBytes())) : "");
  if (choice_.gpu)
    return createGpuDevice(plans);
  return createCpuDevice(*choice_.target, threads_.compute, communicator_.collectives(),
                         batchesOf(options_));
}

std::unique_ptr<Device> Placement::createReference() const {
  return createCpuDevice(chooseCpuTarget(artifact_), threads_.compute);
}

MemoryNeed Placement::hostNeed() const {
  const uint64_t exchanged =
      collectiveMemoryBytes(*choice_.target, batchesOf(options_), communicator_.ranks());
  if (!choice_.gpu)
    return deviceMemoryNeed(artifact_, *choice_.target, threads_.compute) += {.fixed = exchanged};
  if (options_.verify)
    return deviceMemoryNeed(artifact_, chooseCpuTarget(artifact_), threads_.compute) +=
           {.fixed = kSnapshots * totalBytes(artifact_.variables())};
  // To MPI's two copies of each bucket a GPU adds a pinned one.
  const bool usesMpi = chooseTransport(choice_, options_.cuda.transport) == Transport::Mpi;
  return {.fixed = kProcessBytes + (usesMpi ? exchanged * 3 / 2 : 0),
          .scaling = totalBytes(prefetchedVariables())};
}

std::vector<Variable> Placement::prefetchedVariables() const {
  if (!options_.hasData() || options_.verify)
    return {};
  std::vector<Variable> variables = batchVariables(artifact_, Purpose::Train);
  for (const Variable& variable : batchVariables(artifact_, Purpose::Evaluate))
    if (std::ranges::count(variables, variable.index, &Variable::index) == 0)
      variables.push_back(variable);
  return variables;
}

std::unique_ptr<Device> Placement::createGpuDevice(cuda::Choices& plans) const {
  CudaJob job{*choice_.gpu,        options_.cuda, prefetchedVariables(), communicator_, log_,
              batchesOf(options_), &plans};
  job.options.transport = chooseTransport(choice_, options_.cuda.transport);
  if (job.options.transport != options_.cuda.transport)
    log_.warn("some ranks share a GPU, so gradients are summed with MPI through host memory, which "
              "is slower than NCCL");

  const GpuContext context(job.gpu.ordinal);
  const std::vector<uint64_t> free = gatherOne(communicator_, context.freeBytes());
  uint64_t available = free[communicator_.rank()];
  for (const int rank : choice_.gpuRanks)
    available = std::min(available, free[rank]);
  checkGpuMemory(artifact_, *choice_.target,
                 gpuMemoryNeed(artifact_, *choice_.target, totalBytes(job.prefetched)),
                 static_cast<int>(choice_.gpuRanks.size()), available,
                 fmt::format("GPU {} ({})", job.gpu.ordinal, job.gpu.name));

  std::unique_ptr<Device> device = createCudaDevice(*choice_.target, job);
  std::string facts;
  for (const auto& [name, value] : device->facts())
    facts += fmt::format("{}{}: {}", facts.empty() ? "" : "; ", name, value);
  log_.info("{}", facts);
  return device;
}

} // namespace tb::runtime
