#pragma once

#include "test/cuda/host_kernels/abi.h"

#include <memory>
#include <span>
#include <string>

namespace tb::stand_in {

namespace abi = test::abi;

/// A shared object made by compileKernelsForHost.
class KernelLibrary {
public:
  KernelLibrary(const std::string& path, const abi::Hooks& hooks);

  /// Null if there is no such kernel.
  const abi::Kernel* find(const std::string& name) const;
  std::span<const abi::Variable> variables() const { return variables_; }

private:
  std::shared_ptr<void> handle_;
  std::span<const abi::Kernel> kernels_;
  std::span<const abi::Variable> variables_;
};

} // namespace tb::stand_in
