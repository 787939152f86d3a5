#pragma once

#include "compiler/codegen/cpu/cpu_level.h"

#include <span>
#include <string>
#include <vector>

namespace tb::tbc {

/// The levels that `--target` names, each once and the widest first. With no names, those of this
/// CPU and of AVX2.
std::vector<cpu::CpuLevel> parseTargets(std::span<const std::string> names);

} // namespace tb::tbc
