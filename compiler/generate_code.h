// The stages after `Planned`: from a target's fusions to its code.

#pragma once

#include "compiler/artifact/artifact_writer.h"
#include "compiler/codegen/llvm/cuda_toolkit.h"
#include "compiler/stage.h"

#include <functional>

namespace tb {

class CodeGenerator {
public:
  /// `report` is told the name of each phase as it ends.
  CodeGenerator(mlir::ModuleOp planned, const Target& target, std::optional<cuda::Toolkit> toolkit,
                std::function<void(llvm::StringRef)> report);

  const KernelTable& kernels() const { return kernels_; }

  /// What the kernels need of the arena beside their operands. Nothing after an error.
  std::optional<int64_t> workspaceBytes();

  /// The two halves of generating code. The first may load dialects, so needs the context to
  /// itself. The second may run beside that of a target for another kind of device.
  mlir::LogicalResult emit();
  mlir::LogicalResult finish();
  const TargetCode& code() const { return code_; }

  mlir::FailureOr<std::string> generateText(Stage stage);

private:
  /// The functions of the kernels, or null after an error. `infos` is told how to run them.
  mlir::OwningOpRef<mlir::ModuleOp> emitKernels(std::vector<KernelInfo>& infos);
  mlir::LogicalResult compile(mlir::ModuleOp functions, const cpu::CpuLevel& level,
                              TargetCode& code);
  mlir::LogicalResult compile(mlir::ModuleOp functions, const cuda::GpuLevel& level,
                              TargetCode& code);
  mlir::InFlightDiagnostic error() const;

  mlir::MLIRContext& context_;
  KernelTable kernels_;
  Target target_;
  std::optional<cuda::Toolkit> toolkit_;
  std::function<void(llvm::StringRef)> report_;
  mlir::OwningOpRef<mlir::ModuleOp> functions_;
  TargetCode code_{.target = target_};
};

} // namespace tb
