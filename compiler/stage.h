// The forms that a program takes on its way through the compiler.

#pragma once

#include "compiler/target.h"

#include "mlir/IR/BuiltinOps.h"

#include <array>
#include <optional>

namespace tb {

/// In order. From `Layout` on, each target has its own. Those up to `Planned` are modules of the
/// `tb` dialect.
enum class Stage {
  Source,
  Mixed,
  Differentiated,
  Simplified,
  Layout,
  Fused,
  Scheduled,
  Planned,
  Kernels,
  Llvm,
  Assembly,
};

inline constexpr std::array kStageNames = {
    "source",    "mixed",   "differentiated", "simplified", "layout", "fused",
    "scheduled", "planned", "kernels",        "llvm",       "asm"};

llvm::StringRef nameOf(Stage stage);

std::optional<Stage> findStage(llvm::StringRef name);

/// Records in the module how far it has come, so that its text can be compiled further.
void markStage(mlir::ModuleOp module, Stage stage, const Target& target);

/// `Source` for a module with no mark.
Stage stageOf(mlir::ModuleOp module);

/// The target that the module is bound to, if it has reached `Layout`.
std::optional<Target> targetOf(mlir::ModuleOp module);

std::string toText(mlir::ModuleOp module);

/// Parses and verifies a module of the `tb` dialect, at any stage. Null after a diagnostic.
mlir::OwningOpRef<mlir::ModuleOp> parseStage(llvm::StringRef text, llvm::StringRef fileName,
                                             mlir::MLIRContext& context);

} // namespace tb
