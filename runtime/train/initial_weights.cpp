#include "runtime/train/initial_weights.h"

#include "runtime/checkpoint/checkpoint_file.h"
#include "runtime/support/error.h"
#include "runtime/train/session.h"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>

namespace tb::runtime {
namespace {

constexpr size_t kNamesShown = 4;

std::string firstNames(std::span<const std::string> names) {
  if (names.empty())
    return "nothing";
  return fmt::format("{}{}", fmt::join(names.first(std::min(names.size(), kNamesShown)), ", "),
                     names.size() > kNamesShown ? ", ..." : "");
}

bool matches(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), name.c_str(), 0) == 0;
}

WeightMatch sortWeights(std::span<const Variable> variables, const NamedTensors& file,
                        std::span<const std::string> exclude) {
  WeightMatch match;
  NamedTensors rest = file;
  for (const Variable& variable : variables) {
    if (!variable.isWeight())
      continue;
    const std::string& name = variable.name;
    const auto tensor = rest.extract(name);
    if (std::ranges::any_of(exclude, [&](const auto& pattern) { return matches(pattern, name); }))
      match.excluded.push_back(name);
    else if (!tensor)
      match.missing.push_back(name);
    else if (tensor.mapped().shape != variable.shape)
      match.misshapen.push_back(fmt::format("{} is {} in the file and {} in the model", name,
                                            formatShape(tensor.mapped().shape),
                                            formatShape(variable.shape)));
    else
      match.loaded.push_back(name);
  }
  for (const auto& [name, tensor] : rest)
    match.unused.push_back(name);
  return match;
}

/// The positions, among the program's variables, of those to load from `file`.
std::vector<size_t> chooseVariables(const Session& session, const SafetensorsFile& file) {
  if (isCheckpoint(file))
    verifyCheckpoint(file);
  WeightMatch match;
  try {
    match = matchWeights(session.artifact.variables(), file.tensors(), session.options.initExclude);
  } catch (const Error& error) {
    throw Error("cannot start from {}: {}", file.path().string(), error.what());
  }
  session.log.info("weights from {}: {}", file.path().string(), match.report());
  std::vector<size_t> indices;
  indices.reserve(match.loaded.size());
  for (const std::string& name : match.loaded)
    indices.push_back(session.artifact.variable(name).index);
  return indices;
}

} // namespace

std::string WeightMatch::report() const {
  auto count = [](std::string_view label, std::span<const std::string> names) {
    return names.empty() ? fmt::format("0 {}", label)
                         : fmt::format("{} {} ({})", names.size(), label, firstNames(names));
  };
  return fmt::format("{} loaded, {}, {}, {}, {}", loaded.size(), count("excluded", excluded),
                     count("missing", missing), count("of the wrong shape", misshapen),
                     count("unused", unused));
}

WeightMatch matchWeights(std::span<const Variable> variables, const NamedTensors& file,
                         std::span<const std::string> exclude) {
  WeightMatch match = sortWeights(variables, file, exclude);
  for (const std::string& pattern : exclude)
    if (std::ranges::none_of(match.excluded,
                             [&](const auto& name) { return matches(pattern, name); }))
      throw Error("--init-exclude {} matches none of the model's weights", pattern);

  if (match.unused.size() == file.size())
    throw Error("no name matches: the file has {}; the model has {}", firstNames(match.unused),
                firstNames(match.missing.empty() ? match.excluded : match.missing));
  if (!match.missing.empty() || !match.misshapen.empty())
    throw Error("{}; to keep a weight's fresh value, name it or its layer with --init-exclude",
                match.report());
  if (match.loaded.empty())
    throw Error("--init-exclude leaves nothing to load");
  return match;
}

void loadInitialWeights(const Session& session, const std::filesystem::path& path) {
  std::optional<SafetensorsFile> file;
  std::vector<size_t> indices;
  if (session.communicator.isRoot())
    indices = chooseVariables(session, file.emplace(path));
  broadcastVector(session.communicator, indices);

  for (const size_t index : indices) {
    const Variable& variable = session.artifact.variables()[index];
    std::vector<std::byte> bytes(variable.bytes());
    if (file)
      file->read(variable.name, elementType(variable.dtype), bytes);
    session.communicator.broadcast(bytes);
    session.device.write(variable, bytes);
  }
}

} // namespace tb::runtime
