#pragma once

#include "compiler/artifact/kernel_table.h"
#include "compiler/codegen/common/kernel_info.h"
#include "compiler/target.h"

#include <memory>
#include <string>

namespace tb {

namespace schema {
struct ProgramT;
} // namespace schema

/// The code of a `KernelTable`.
struct TargetCode {
  Target target;
  std::vector<KernelInfo> kernels;
  /// A shared object, or PTX.
  std::string code;
  std::string cubin;

  /// Kernels run one at a time, so they share one workspace.
  int64_t workspaceBytes() const;
};

/// Builds an artifact as runtime/artifact/schema.fbs defines it.
class ArtifactWriter {
public:
  /// Records what all targets share: the variables, the settings and the data pipelines.
  explicit ArtifactWriter(mlir::ModuleOp module);
  ~ArtifactWriter();

  /// `planned` is the target's own form of the module, with its memory plan.
  void addTarget(mlir::ModuleOp planned, const KernelTable& kernels, const TargetCode& code);

  /// The whole file.
  std::string finish() const;

private:
  std::unique_ptr<schema::ProgramT> program_;
};

} // namespace tb
