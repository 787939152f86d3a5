#pragma once

#include "compiler/pipeline.h"

#include <span>
#include <string>
#include <vector>

namespace tb::tbc {

/// The targets that `--target` names, each once and in the artifact's order.
std::vector<Target> parseTargets(std::span<const std::string> names, Precision precision);

} // namespace tb::tbc
