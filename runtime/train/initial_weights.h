#pragma once

#include "runtime/artifact/variable.h"
#include "runtime/support/safetensors.h"

#include <span>
#include <string>
#include <vector>

namespace tb::runtime {

struct Session;

/// How the tensors of a file line up with a model's weights. The lists hold names.
struct WeightMatch {
  std::vector<std::string> loaded;
  /// Of the model, and left as `init` made them.
  std::vector<std::string> excluded;
  std::vector<std::string> missing;
  /// Each with both shapes.
  std::vector<std::string> misshapen;
  /// Of the file.
  std::vector<std::string> unused;

  /// The size of each list, with its first names.
  std::string report() const;
};

/// Throws unless something is loaded, and every weight is loaded or excluded. A pattern of
/// `exclude` is a shell pattern for a weight's name, or for a layer's.
WeightMatch matchWeights(std::span<const Variable> variables, const NamedTensors& file,
                         std::span<const std::string> exclude);

/// Carries out `--init`: rank 0 reads the file, and every rank gets the weights.
void loadInitialWeights(const Session& session, const std::filesystem::path& path);

} // namespace tb::runtime
