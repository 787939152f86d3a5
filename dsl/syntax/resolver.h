#pragma once

#include "dsl/syntax/modules.h"

namespace tb::dsl {

/// Ties each name in `module` to a local, or else to a definition in the module, in one of its
/// imports or in `core`, in that order. It checks code that never runs, too: a misspelling in a
/// branch that one `-D` selects is found under any other.
void resolveNames(Module& module, const Module& core, Modules& modules);

} // namespace tb::dsl
