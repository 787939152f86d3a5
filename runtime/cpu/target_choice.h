#pragma once

#include "runtime/artifact/artifact.h"

#include <functional>
#include <string>
#include <string_view>

namespace tb::runtime {

/// What decides which code a machine can run.
struct HostCpu {
  std::string hostName;
  /// Takes a feature as GCC and LLVM name it.
  std::function<bool(std::string_view)> hasFeature;

  static HostCpu detect();

  /// The first feature that `target` needs and this CPU lacks; empty if it can run the code.
  std::string_view missingFeature(const schema::Target& target) const;
};

/// The most preferred CPU target that `host` can run, or the one called `name` if that is given.
/// Throws an `Error` that names the host, the missing feature and the cure.
const schema::Target& chooseCpuTarget(const Artifact& artifact, std::string_view name = {},
                                      const HostCpu& host = HostCpu::detect());

} // namespace tb::runtime
