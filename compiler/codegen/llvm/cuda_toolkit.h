// The two files of the CUDA toolkit that the compiler uses.

#pragma once

#include "llvm/Support/Error.h"

#include <optional>
#include <string>

namespace tb::cuda {

struct Toolkit {
  /// The bitcode of the math functions.
  std::string libdevice;
  std::string ptxas;

  /// In CUDA_HOME if that is set. Otherwise around the `ptxas` on PATH, or in /usr/local/cuda.
  static std::optional<Toolkit> find();

  /// Machine code for `capability`.
  llvm::Expected<std::string> assemble(llvm::StringRef ptx, int capability) const;
};

} // namespace tb::cuda
