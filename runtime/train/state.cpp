#include "runtime/train/state.h"

#include "runtime/support/error.h"
#include "runtime/support/safetensors.h"
#include "runtime/train/averages.h"
#include "runtime/train/numbers.h"

#include <xxhash.h>

#include <algorithm>
#include <iterator>

namespace tb::runtime {
namespace {

std::vector<Variable> weightsOf(const Artifact& artifact) {
  std::vector<Variable> weights;
  std::ranges::copy_if(artifact.variables(), std::back_inserter(weights), &Variable::isWeight);
  return weights;
}

void save(Device& device, std::span<const Variable> variables, const std::filesystem::path& path) {
  std::vector<std::vector<std::byte>> values;
  NamedTensors tensors;
  for (const Variable& variable : variables)
    tensors.emplace(variable.name, TensorView{elementType(variable.dtype), variable.shape,
                                              values.emplace_back(readBytes(device, variable))});
  // Loaders take this to mean that tensors have PyTorch's layouts, as they do.
  writeSafetensors(path, tensors, {{"format", "pt"}});
}

} // namespace

void saveWeights(const Session& session, const std::filesystem::path& path) {
  save(session.device, weightsOf(session.artifact), path);
}

void saveAverages(const Session& session, const std::filesystem::path& path) {
  std::vector<Variable> averages;
  for (const Variable& weight : weightsOf(session.artifact))
    averages.emplace_back(averageOf(session.artifact, weight)).name = weight.name;
  save(session.device, averages, path);
}

void saveAllVariables(const Session& session, const std::filesystem::path& path) {
  save(session.device, session.artifact.variables(), path);
}

std::optional<std::string>
findNonFiniteParameter(const Artifact& artifact,
                       const std::function<std::span<const std::byte>(const Variable&)>& bytesOf) {
  for (const Variable& parameter : artifact.variables(schema::Role::Param))
    if (!parameter.frozen && worstFlaw(parameter.dtype, bytesOf(parameter)) != Flaw::None)
      return parameter.name;
  return std::nullopt;
}

std::optional<std::string> findNonFiniteParameter(const Session& session) {
  std::vector<std::byte> bytes;
  return findNonFiniteParameter(session.artifact, [&](const Variable& parameter) {
    bytes = readBytes(session.device, parameter);
    return std::span<const std::byte>(bytes);
  });
}

void checkWeightsAreFinite(const Session& session) {
  if (const std::optional<std::string> name = findNonFiniteParameter(session))
    throw Error("training has diverged: `{}` is not finite; try a lower learning rate, and check "
                "the starting weights",
                *name);
}

void checkReplicas(const Session& session, int64_t step) {
  const std::vector<Variable> weights = weightsOf(session.artifact);
  std::vector<uint64_t> hashes;
  for (const Variable& weight : weights) {
    const std::vector<std::byte> bytes = readBytes(session.device, weight);
    hashes.push_back(XXH3_64bits(bytes.data(), bytes.size()));
  }
  const std::vector<uint64_t> all = gatherAll(session.communicator, hashes);
  for (size_t i = weights.size(); i < all.size(); ++i)
    if (all[i] != all[i % weights.size()])
      throw Error("after step {}, `{}` on rank {} differs from rank 0's", step,
                  weights[i % weights.size()].name, i / weights.size());
}

} // namespace tb::runtime
