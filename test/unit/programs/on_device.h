// Runs a compiled program on a device.

#pragma once

#include "runtime/artifact/artifact.h"
#include "runtime/device/device.h"
#include "test/unit/programs/program.h"

namespace tb::test {

/// The contents of an artifact's variables, in order.
using Memory = std::vector<std::vector<std::byte>>;

/// The tensor as the variable stores it.
std::vector<std::byte> toBytes(const runtime::Variable& variable, const reference::Tensor& tensor);

/// Runs on NaNs, which then lie in the results, the temporaries and the scratch memory.
void soil(runtime::Device& device, const runtime::Artifact& artifact);

Memory run(runtime::Device& device, const runtime::Artifact& artifact,
           const reference::Variables& inputs);

/// The variables that `like` names.
reference::Variables decode(const Memory& memory, const runtime::Artifact& artifact,
                            const reference::Variables& like);

} // namespace tb::test
