#include "compiler/stage.h"

#include "compiler/dialect/ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace tb {
namespace {

constexpr StringLiteral kStageAttr = "tb.stage";
constexpr StringLiteral kTargetAttr = "tb.target";

StringRef markOf(ModuleOp module, StringRef name) {
  auto mark = module->getAttrOfType<StringAttr>(name);
  return mark ? mark.getValue() : "";
}

/// Whether the passes that follow `stage` know what to do with an op of an entry point.
bool belongsTo(Stage stage, bool isForGpu, Operation* op) {
  if (isa<GradientOp, StopGradientOp, CustomGradientOp>(op))
    return stage < Stage::Differentiated;
  if (isa<MatmulOp, ConvOp, ConvInputGradOp>(op))
    return stage < Stage::Layout;
  if (auto grad = dyn_cast<ConvFilterGradOp>(op))
    return stage < Stage::Layout ? !elementType(grad.getInput()).isInteger()
                                 : !isForGpu && !isNarrow(elementType(grad));
  if (isa<PackedConvOp, PairOp>(op))
    return stage >= Stage::Layout && !isForGpu;
  if (auto reduce = dyn_cast<ReduceOp>(op); isLibraryCall(op) || (reduce && reduce.getPartSize()))
    return isForGpu;
  if (isa<FusionOp>(op))
    return isa<FusionOp>(op->getParentOp()) ? isForGpu : stage >= Stage::Fused;
  if (isa<AllReduceStartOp, AllReduceWaitOp, AllGatherStartOp, AllGatherWaitOp, CopyOp>(op))
    return stage >= Stage::Scheduled;
  return isa<func::ReturnOp>(op) || isa<TbDialect>(op->getDialect());
}

LogicalResult checkEntry(func::FuncOp entry, Stage stage, bool isForGpu) {
  if (!entry.getBody().hasOneBlock() || entry.getNumArguments() + entry.getNumResults() > 0)
    return entry.emitError("an entry point has one block, no arguments and no results");
  const WalkResult walk = entry.getBody().walk<WalkOrder::PreOrder>([&](Operation* op) {
    if (belongsTo(stage, isForGpu, op))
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
  const std::optional<Target> target = targetOf(module);
  if (stageOf(module) >= Stage::Layout && !target)
    return module.emitError() << kTargetAttr << " must name the target of this stage";
  for (Operation& op : module) {
    if (!isa<ProgramOp, VariableOp, func::FuncOp>(op))
      return op.emitOpError("must be inside an entry point");
    if (auto entry = dyn_cast<func::FuncOp>(op);
        entry && failed(checkEntry(entry, stageOf(module), target && isGpu(*target))))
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

void markStage(ModuleOp module, Stage stage, const Target& target) {
  module->setAttr(kStageAttr, StringAttr::get(module.getContext(), nameOf(stage)));
  if (stage >= Stage::Layout)
    module->setAttr(kTargetAttr, StringAttr::get(module.getContext(), nameOf(target)));
}

Stage stageOf(ModuleOp module) {
  return findStage(markOf(module, kStageAttr)).value_or(Stage::Source);
}

std::optional<Target> targetOf(ModuleOp module) {
  return stageOf(module) >= Stage::Layout ? findTarget(markOf(module, kTargetAttr)) : std::nullopt;
}

std::string toText(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream);
  return text;
}

OwningOpRef<ModuleOp> parseStage(StringRef text, StringRef fileName, MLIRContext& context) {
  context.loadDialect<TbDialect>();
  auto module = parseSourceString<ModuleOp>(text, ParserConfig(&context), fileName);
  if (!module || failed(checkModule(*module)))
    return nullptr;
  return module;
}

} // namespace tb
