#pragma once

#include "compiler/artifact/kernel_table.h"
#include "compiler/codegen/cpu/emit_kernel.h"

#include <memory>
#include <string>

namespace tb {

namespace schema {
struct ProgramT;
} // namespace schema

/// The machine code of a `KernelTable`.
struct CpuCode {
  cpu::CpuLevel level;
  std::vector<cpu::KernelInfo> kernels;
  std::string sharedObject;
};

/// Builds an artifact as runtime/artifact/schema.fbs defines it.
class ArtifactWriter {
public:
  /// Records what all targets share: the variables, the settings and the data pipelines.
  explicit ArtifactWriter(mlir::ModuleOp module);
  ~ArtifactWriter();

  /// `planned` is the target's own form of the module, with its memory plan.
  void addTarget(mlir::ModuleOp planned, const KernelTable& kernels, const CpuCode& code);

  /// The whole file.
  std::string finish() const;

private:
  std::unique_ptr<schema::ProgramT> program_;
};

} // namespace tb
