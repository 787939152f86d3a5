// The order of the compiler's passes, and the reasons for it.

#include "compiler/pipeline.h"

#include "compiler/artifact/artifact_writer.h"
#include "compiler/codegen/llvm/compile_module.h"
#include "compiler/codegen/llvm/link.h"
#include "compiler/codegen/llvm/lower_to_llvm.h"
#include "compiler/transforms/passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace tb {
namespace {

/// Adds the passes that lead to `stage` from the stage before it.
void addPasses(Stage stage, const cpu::CpuLevel& level, PassManager& passes) {
  auto addToEntries = [&](std::unique_ptr<Pass> pass) {
    passes.addNestedPass<func::FuncOp>(std::move(pass));
  };
  switch (stage) {
  case Stage::Differentiated:
    // Sizes are checked first, so that no pass computes with one that overflows.
    passes.addPass(createCheckSizes());
    // Gradient rules see the program as it was written, before any identity has reshaped it.
    addToEntries(createDifferentiate());
    break;
  case Stage::Simplified:
    // Both directions are simplified together, once for all targets.
    addToEntries(createSimplify());
    break;
  case Stage::Layout:
    // Layouts follow the vector width, so each target goes its own way from here.
    addToEntries(createCpuLayout({.vectorBytes = level.vectorBytes}));
    // Repacking leaves chains of transposes and reshapes, many of which cancel.
    addToEntries(createSimplify());
    // Padding to whole vectors has made some tensors larger.
    passes.addPass(createCheckSizes());
    break;
  case Stage::Fused:
    // Fusion is the last to change what is computed: it settles which values take memory.
    addToEntries(createFuse());
    break;
  case Stage::Scheduled:
    addToEntries(createSchedule());
    // Buckets fill in the order in which the schedule makes gradients ready.
    addToEntries(createBucketCollectives());
    break;
  case Stage::Planned:
    // Lifetimes are known only now, and nothing may move afterwards.
    passes.addPass(createPlanMemory());
    break;
  default:
    llvm_unreachable("no pass leads to this stage");
  }
}

Stage next(Stage stage) { return static_cast<Stage>(llvm::to_underlying(stage) + 1); }

std::string toText(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream);
  return text;
}

/// Reports the time since the last report.
class Stopwatch {
public:
  explicit Stopwatch(const CompileOptions& options) : options_(options) {}

  void report(const Twine& phase) {
    const auto now = std::chrono::steady_clock::now();
    if (options_.reportTime)
      options_.reportTime(phase.str(), now - start_);
    start_ = now;
  }

private:
  const CompileOptions& options_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// A copy of a program on its way through the stages.
class Compilation {
public:
  /// A memory plan that comes with the module is made afresh, since no verifier vouches for it.
  Compilation(ModuleOp module, const cpu::CpuLevel& level, Stopwatch& stopwatch)
      : module_(module.clone()), stage_(std::min(stageOf(module), Stage::Scheduled)), level_(level),
        stopwatch_(stopwatch) {}

  ModuleOp module() const { return *module_; }

  /// Runs passes, each of which ends in the verifier, up to `goal` or the last stage that has any.
  LogicalResult advanceTo(Stage goal) {
    if (auto bound = levelOf(module()); bound && bound->name != level_.name)
      return error() << "the program is already laid out for cpu:" << StringRef(bound->name)
                     << ", and cannot be compiled for cpu:" << StringRef(level_.name);
    while (stage_ < std::min(goal, Stage::Planned)) {
      stage_ = next(stage_);
      PassManager passes(module().getContext());
      addPasses(stage_, level_, passes);
      if (failed(passes.run(module())))
        return failure();
      markStage(module(), stage_, level_);
      report(nameOf(stage_));
    }
    return success();
  }

  /// The functions of the kernels. `infos` is told how to run them.
  OwningOpRef<ModuleOp> emitKernels(const KernelTable& table, std::vector<cpu::KernelInfo>& infos) {
    loadKernelDialects(*module().getContext());
    OwningOpRef<ModuleOp> functions = ModuleOp::create(UnknownLoc::get(module().getContext()));
    for (size_t kernel = 0; kernel < table.size(); ++kernel)
      infos.push_back(
          cpu::emitKernel(table.fusion(kernel), table.name(kernel), level_, *functions));
    report(nameOf(Stage::Kernels));
    return functions;
  }

  FailureOr<CpuCode> generateCode(const KernelTable& table) {
    CpuCode code{.level = level_};
    auto objects = cpu::compileToObjects(*emitKernels(table, code.kernels), level_);
    if (failed(objects))
      return failure();
    report(nameOf(Stage::Llvm));

    llvm::Expected<std::string> linked = cpu::linkSharedObject(*objects);
    if (!linked)
      return error() << "cannot link the kernels: " << toString(linked.takeError());
    code.sharedObject = std::move(*linked);
    report("link");
    return code;
  }

private:
  InFlightDiagnostic error() const { return emitError(UnknownLoc::get(module().getContext())); }

  void report(StringRef phase) {
    if (stage_ < Stage::Layout)
      stopwatch_.report(phase);
    else
      stopwatch_.report(Twine(level_.name) + " " + phase);
  }

  OwningOpRef<ModuleOp> module_;
  Stage stage_;
  cpu::CpuLevel level_;
  Stopwatch& stopwatch_;
};

} // namespace

FailureOr<std::string> compile(ModuleOp module, const CompileOptions& options) {
  Stopwatch stopwatch(options);
  Compilation shared(module, options.levels.front(), stopwatch);
  if (failed(shared.advanceTo(Stage::Simplified)))
    return failure();

  ArtifactWriter writer(shared.module());
  for (const cpu::CpuLevel& level : options.levels) {
    Compilation target(shared.module(), level, stopwatch);
    if (failed(target.advanceTo(Stage::Planned)))
      return failure();
    const KernelTable table(target.module());
    FailureOr<CpuCode> code = target.generateCode(table);
    if (failed(code))
      return failure();
    writer.addTarget(target.module(), table, *code);
  }
  return writer.finish();
}

FailureOr<std::string> compileToText(ModuleOp module, Stage stage, const CompileOptions& options) {
  if (stage < stageOf(module))
    return emitError(UnknownLoc::get(module.getContext()))
           << "the program is at the stage `" << nameOf(stageOf(module)) << "`, which is past `"
           << nameOf(stage) << "`";
  Stopwatch stopwatch(options);
  const cpu::CpuLevel& level = options.levels.front();
  Compilation compilation(module, level, stopwatch);
  if (failed(compilation.advanceTo(stage)))
    return failure();
  if (stage <= Stage::Planned)
    return toText(compilation.module());

  std::vector<cpu::KernelInfo> infos;
  OwningOpRef<ModuleOp> functions =
      compilation.emitKernels(KernelTable(compilation.module()), infos);
  if (stage == Stage::Kernels)
    return toText(*functions);
  return stage == Stage::Llvm ? cpu::compileToLlvmText(*functions, level)
                              : cpu::compileToAssembly(*functions, level);
}

LogicalResult check(ModuleOp module) {
  const CompileOptions options;
  Stopwatch stopwatch(options);
  return Compilation(module, levelOf(module).value_or(cpu::kAvx2), stopwatch)
      .advanceTo(Stage::Layout);
}

} // namespace tb
