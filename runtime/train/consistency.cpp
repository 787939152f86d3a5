#include "runtime/train/consistency.h"

#include "runtime/comm/agreement.h"

#include <fmt/format.h>

#include <array>

namespace tb::runtime {
namespace {

std::string given(bool isGiven) { return isGiven ? "given" : "not given"; }

template <typename T>
std::string spell(const std::optional<T>& value) {
  return value ? fmt::to_string(*value) : given(false);
}

template <typename Enum>
std::string spell(Enum value, const std::array<const char*, 3>& names) {
  return names.at(static_cast<size_t>(value));
}

/// Only rank 0 opens the paths, but that one is given changes what all ranks do.
std::vector<SharedFact> optionFacts(const RunOptions& options) {
  return {{"--mode", spell(options.mode, {"train", "eval", "predict"})},
          {"--data", given(!options.data.empty())},
          {"--eval-data", given(!options.evalData.empty())},
          {"--out", given(!options.out.empty())},
          {"--init", given(!options.init.empty())},
          {"--steps", spell(options.steps)},
          {"--accumulate", fmt::to_string(options.accumulate)},
          {"--seed", fmt::to_string(options.seed)},
          {"--max-skipped-steps", fmt::to_string(options.maxSkippedSteps)},
          {"--save-every", options.loop.saveEvery.text()},
          {"--keep-best", options.loop.keepBest ? options.loop.keepBest->text() : given(false)},
          {"--eval-every", options.loop.evalEvery.text()},
          {"--eval-from", fmt::to_string(options.loop.evalFrom)},
          {"--epoch-size", spell(options.loop.epochSize)},
          {"--max-bad-samples", fmt::to_string(options.maxBadSamples)},
          {"--check-data", given(options.checkData)},
          {"--device", options.device},
          {"--target", options.target.empty() ? given(false) : options.target},
          {"--timeout", fmt::to_string(options.timeoutSeconds)},
          {"--tf32", given(options.cuda.numerics.tf32)},
          {"--nondeterministic", given(options.cuda.numerics.nondeterministic)},
          {"--collectives", spell(options.cuda.transport, {"auto", "nccl", "mpi"})},
          {"--profile", given(options.profile)},
          {"--check-replicas", given(options.checkReplicas)}};
}

} // namespace

void checkSameLaunch(const Artifact& artifact, const RunOptions& options,
                     std::span<const Setting> settings, Communicator& communicator) {
  std::vector<SharedFact> facts = optionFacts(options);
  facts.insert(facts.begin(),
               {"the artifact's checksum", fmt::format("{:016x}", artifact.checksum())});
  for (const Setting& setting : settings)
    facts.push_back({optionName(setting.variable.name), setting.text()});
  checkAgreement(communicator, facts);
}

} // namespace tb::runtime
