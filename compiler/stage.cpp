#include "compiler/stage.h"

#include "compiler/codegen/cpu/cpu_features.h"
#include "compiler/dialect/ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tb {
namespace {

constexpr StringLiteral kStageAttr = "tb.stage";
constexpr StringLiteral kLevelAttr = "tb.level";

StringRef markOf(ModuleOp module, StringRef name) {
  auto mark = module->getAttrOfType<StringAttr>(name);
  return mark ? mark.getValue() : "";
}

/// Whether the passes that follow `stage` know what to do with an op of an entry point.
bool belongsTo(Stage stage, Operation* op) {
  if (isa<GradientOp, StopGradientOp, CustomGradientOp>(op))
    return stage == Stage::Source;
  if (isa<MatmulOp, ConvOp, ConvInputGradOp>(op))
    return stage < Stage::Layout;
  if (isa<PackedConvOp>(op))
    return stage >= Stage::Layout;
  if (isa<FusionOp>(op))
    return stage >= Stage::Fused;
  if (isa<AllReduceStartOp, AllReduceWaitOp, CopyOp>(op))
    return stage >= Stage::Scheduled;
  return isa<func::ReturnOp>(op) || isa<TbDialect>(op->getDialect());
}

LogicalResult checkEntry(func::FuncOp entry, Stage stage) {
  if (!entry.getBody().hasOneBlock() || entry.getNumArguments() + entry.getNumResults() > 0)
    return entry.emitError("an entry point has one block, no arguments and no results");
  const WalkResult walk = entry.getBody().walk<WalkOrder::PreOrder>([&](Operation* op) {
    if (belongsTo(stage, op))
      return WalkResult::advance();
    op->emitOpError("has no place in the stage `") << nameOf(stage) << "`";
    return WalkResult::interrupt();
  });
  return failure(walk.wasInterrupted());
}

/// What the ops' own verifiers cannot know, since they see neither the stage nor the whole.
LogicalResult checkModule(ModuleOp module) {
  const std::optional<Stage> marked = findStage(markOf(module, kStageAttr));
  if (module->hasAttr(kStageAttr) && (!marked || marked > Stage::Planned))
    return module.emitError() << kStageAttr << " must name a stage from `source` to `planned`";
  if (stageOf(module) >= Stage::Layout && !levelOf(module))
    return module.emitError() << kLevelAttr << " must name the CPU level of this stage";
  for (Operation& op : module) {
    if (!isa<ProgramOp, VariableOp, func::FuncOp>(op))
      return op.emitOpError("must be inside an entry point");
    if (auto entry = dyn_cast<func::FuncOp>(op);
        entry && failed(checkEntry(entry, stageOf(module))))
      return failure();
  }
  return success();
}

} // namespace

StringRef nameOf(Stage stage) { return kStageNames[llvm::to_underlying(stage)]; }

std::optional<Stage> findStage(StringRef name) {
  const auto* found = llvm::find(kStageNames, name);
  if (found == kStageNames.end())
    return std::nullopt;
  return static_cast<Stage>(found - kStageNames.begin());
}

void markStage(ModuleOp module, Stage stage, const cpu::CpuLevel& level) {
  module->setAttr(kStageAttr, StringAttr::get(module.getContext(), nameOf(stage)));
  if (stage >= Stage::Layout)
    module->setAttr(kLevelAttr, StringAttr::get(module.getContext(), StringRef(level.name)));
}

Stage stageOf(ModuleOp module) {
  return findStage(markOf(module, kStageAttr)).value_or(Stage::Source);
}

std::optional<cpu::CpuLevel> levelOf(ModuleOp module) {
  if (stageOf(module) >= Stage::Layout)
    for (const cpu::CpuLevel& level : cpu::kLevels)
      if (markOf(module, kLevelAttr) == StringRef(level.name))
        return level;
  return std::nullopt;
}

OwningOpRef<ModuleOp> parseStage(StringRef text, StringRef fileName, MLIRContext& context) {
  context.loadDialect<TbDialect>();
  auto module = parseSourceString<ModuleOp>(text, ParserConfig(&context), fileName);
  if (!module || failed(checkModule(*module)))
    return nullptr;
  return module;
}

} // namespace tb
