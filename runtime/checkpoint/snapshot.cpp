#include "runtime/checkpoint/snapshot.h"

#include "runtime/comm/agreement.h"
#include "runtime/support/error.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

namespace tb::runtime {
namespace {

constexpr size_t kDifferencesShown = 4;

std::vector<Variable> savedVariables(const Artifact& artifact) {
  std::vector<Variable> saved;
  std::ranges::copy_if(artifact.variables(), std::back_inserter(saved), [](const Variable& each) {
    return each.isWeight() || each.role == schema::Role::Optimizer;
  });
  return saved;
}

std::vector<int64_t> savedShape(const Variable& variable, int ranks) {
  std::vector<int64_t> shape = variable.shape;
  if (variable.perRank)
    shape.insert(shape.begin(), ranks);
  return shape;
}

/// Every rank takes part in gathering the ranks' own state, and so needs room for it.
size_t copyBytes(const Variable& variable, const Communicator& communicator) {
  if (variable.perRank)
    return variable.bytes() * communicator.ranks();
  return communicator.isRoot() ? variable.bytes() : 0;
}

std::string spell(ElementType type, std::span<const int64_t> shape) {
  return fmt::format("{}{}", elementName(type), formatShape(shape));
}

bool fits(const TensorView& tensor, const Variable& variable, int ranks) {
  return tensor.type == elementType(variable.dtype) && tensor.shape == savedShape(variable, ranks);
}

} // namespace

uint64_t Snapshot::memoryBytes(const Artifact& artifact, const Communicator& communicator) {
  uint64_t bytes = 0;
  for (const Variable& variable : savedVariables(artifact))
    bytes += copyBytes(variable, communicator);
  return bytes;
}

Snapshot::Snapshot(const Artifact& artifact, Communicator& communicator)
    : communicator_(communicator) {
  for (const Variable& variable : savedVariables(artifact))
    copies_.emplace_back(variable, copyBytes(variable, communicator));
  for (const auto& [variable, bytes] : copies_)
    tensors_.emplace(variable.name, TensorView{elementType(variable.dtype),
                                               savedShape(variable, communicator.ranks()), bytes});
}

void Snapshot::take(Device& device) {
  for (auto& [variable, bytes] : copies_)
    if (variable.perRank)
      communicator_.allGather(readBytes(device, variable), bytes);
  if (communicator_.isRoot())
    for (auto& [variable, bytes] : copies_)
      if (!variable.perRank)
        device.read(variable, bytes);
}

void checkSameModel(const Artifact& artifact, const NamedTensors& tensors, int savedRanks,
                    int ranks) {
  std::vector<std::string> differences;
  NamedTensors rest = tensors;
  for (const Variable& variable : savedVariables(artifact)) {
    const auto tensor = rest.extract(variable.name);
    if (variable.perRank && (savedRanks != ranks || tensor))
      continue;
    const std::string wanted = spell(elementType(variable.dtype), savedShape(variable, ranks));
    if (!tensor)
      differences.push_back(fmt::format("it lacks `{}`, which is {}", variable.name, wanted));
    else if (!fits(tensor.mapped(), variable, ranks))
      differences.push_back(fmt::format("`{}` is {} there and {} here", variable.name,
                                        spell(tensor.mapped().type, tensor.mapped().shape),
                                        wanted));
  }
  for (const auto& [name, tensor] : rest)
    differences.push_back(fmt::format("this model has no `{}`", name));
  if (differences.empty())
    return;
  const size_t shown = std::min(differences.size(), kDifferencesShown);
  throw Error("{}{}", fmt::join(std::span(differences).first(shown), "; "),
              shown < differences.size() ? fmt::format("; and {} more", differences.size() - shown)
                                         : "");
}

std::vector<std::string> restoreState(const Artifact& artifact, const NamedTensors& tensors,
                                      int savedRanks, Device& device, Communicator& communicator) {
  std::vector<std::string> leftAlone;
  for (const Variable& variable : savedVariables(artifact)) {
    if (variable.perRank &&
        !rootSays(communicator, communicator.isRoot() && savedRanks == communicator.ranks() &&
                                    fits(tensors.at(variable.name), variable, savedRanks))) {
      leftAlone.push_back(variable.name);
      continue;
    }
    std::vector<std::byte> bytes(variable.bytes() * (variable.perRank ? savedRanks : 1));
    if (communicator.isRoot())
      std::ranges::copy(tensors.at(variable.name).bytes, bytes.begin());
    communicator.broadcast(bytes);
    const size_t start = variable.perRank ? communicator.rank() * variable.bytes() : 0;
    device.write(variable, std::span(bytes).subspan(start, variable.bytes()));
  }
  return leftAlone;
}

} // namespace tb::runtime
