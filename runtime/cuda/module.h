#pragma once

#include "runtime/artifact/schema_generated.h"
#include "runtime/cuda/resources.h"

namespace tb::runtime::cuda {

/// A target's generated kernels, loaded on the current GPU.
class Module {
public:
  /// Takes the cubin if it fits a GPU of this `capability`, and has the driver compile the PTX if
  /// not.
  Module(const schema::Target& target, int capability);

  bool isFromCubin() const { return fromCubin_; }

  /// Throws if there is no such kernel.
  CUfunction function(const char* symbol) const;

private:
  CUmodule load(const schema::Target& target, int capability);

  bool fromCubin_ = false;
  Owned<CUmodule> module_;
};

} // namespace tb::runtime::cuda
