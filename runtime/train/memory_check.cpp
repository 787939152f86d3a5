#include "runtime/train/memory_check.h"

#include "runtime/report/format.h"
#include "runtime/support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace tb::runtime {
namespace {

/// An allowance for what cuDNN, cuBLASLt, NCCL and the graphs put on a GPU.
constexpr uint64_t kLibraryBytes = uint64_t{512} << 20;

/// Temporaries include rearranged weights and partial gradients, which no batch size shrinks. The
/// artifact does not tell them from activations, so allow for this many copies of the weights.
constexpr uint64_t kWeightCopies = 2;

/// Free memory drifts, and tiles round a batch up.
constexpr double kSafeFraction = 0.9;

/// The largest power of two that surely fits, or 0.
int64_t fittingBatch(const MemoryNeed& need, uint64_t available, int64_t batch) {
  const auto perSample = static_cast<double>(need.scaling) / static_cast<double>(batch);
  const double room = static_cast<double>(available) - static_cast<double>(need.fixed);
  if (perSample == 0)
    return 0;
  const double sure = (kSafeFraction * room - static_cast<double>(need.doubtful)) / perSample;
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max(sure, 0.0))));
}

/// `working` is the part of the arena, besides variables, that shrinks with the batch.
MemoryNeed arenaNeed(const Artifact& artifact, const schema::Target& target, uint64_t working) {
  uint64_t weights = 0;
  uint64_t batchVariables = 0;
  for (const Variable& variable : artifact.variables()) {
    if (variable.isWeight())
      weights += variable.bytes();
    if (variable.role == schema::Role::Input || variable.role == schema::Role::Output)
      batchVariables += variable.bytes();
  }
  const uint64_t scaling = std::min(working + batchVariables, target.arena_bytes());
  return {.fixed = target.arena_bytes() - scaling,
          .scaling = scaling,
          .doubtful = std::min(working, kWeightCopies * weights)};
}

std::string largestGpuParts(const Artifact& artifact, const schema::Target& target) {
  constexpr size_t kShown = 4;
  const auto bytesOf = [&](schema::Role role) {
    uint64_t bytes = 0;
    for (const Variable& variable : artifact.variables(role))
      bytes += variable.bytes();
    return bytes;
  };
  std::vector<std::pair<uint64_t, std::string_view>> parts = {
      {target.temporaries()->bytes(), "activations"},
      {target.workspace()->bytes(), "workspace"},
      {kLibraryBytes, "libraries"},
      {bytesOf(schema::Role::Param) + bytesOf(schema::Role::State), "weights"},
      {bytesOf(schema::Role::Optimizer), "optimizer state"},
      {bytesOf(schema::Role::Staged), "gradients"},
      {bytesOf(schema::Role::Input), "inputs"}};
  std::ranges::sort(parts, std::greater<>());
  std::vector<std::string> texts;
  for (const auto& [bytes, name] : std::span(parts).first(kShown))
    texts.push_back(fmt::format("{} {}", name, formatBytes(bytes)));
  return fmt::to_string(fmt::join(texts, ", "));
}

} // namespace

MemoryNeed deviceMemoryNeed(const Artifact& artifact, const schema::Target& target, int threads) {
  const uint64_t working = target.temporaries()->bytes() + target.workspace()->bytes();
  return arenaNeed(artifact, target, working) +=
         {.fixed = threads * target.scratch_bytes() + kProcessBytes};
}

void checkMemory(std::span<const MemoryNeed> hostRanks, uint64_t available, int64_t batch) {
  MemoryNeed host;
  for (const MemoryNeed& rank : hostRanks)
    host += rank;
  if (host.total() <= available)
    return;

  const auto ranks = static_cast<int64_t>(hostRanks.size());
  const int64_t fitting = fittingBatch(host, available, batch);
  std::string cure = fitting > 0 ? fmt::format("compile with -D batch={}, which fits", fitting)
                                 : "no batch size is sure to fit, so use a host with more memory";
  if (ranks > 1)
    cure += ", or run fewer ranks on a host";
  throw Error("not enough memory: with a batch of {}, {} on this host would need {} ({} of it for "
              "samples and activations), and {} is free; {}",
              batch, formatCount(ranks, "rank"), formatBytes(host.total()),
              formatBytes(host.scaling), formatBytes(available), cure);
}

MemoryNeed gpuMemoryNeed(const Artifact& artifact, const schema::Target& target,
                         uint64_t prefetchBytes) {
  // The libraries' workspace has a floor and a ceiling, so it may not shrink at all.
  return arenaNeed(artifact, target, target.temporaries()->bytes()) +=
         {.fixed = kLibraryBytes, .scaling = prefetchBytes};
}

void checkGpuMemory(const Artifact& artifact, const schema::Target& target, const MemoryNeed& need,
                    int ranks, uint64_t available, std::string_view gpu) {
  if (need.total() * ranks <= available)
    return;
  const int64_t batch = artifact.program().batch();
  const int64_t fitting = fittingBatch(need, available / ranks, batch);
  throw Error("not enough memory on {}: with a batch of {}, {} would need {}, and {} is free; the "
              "largest parts of a rank's are {}; {}",
              gpu, batch, formatCount(ranks, "rank"), formatBytes(need.total() * ranks),
              formatBytes(available), largestGpuParts(artifact, target),
              fitting > 0 ? fmt::format("compile with -D batch={}, which fits", fitting)
                          : "no batch size is sure to fit, so free the GPU or use a larger one");
}

} // namespace tb::runtime
