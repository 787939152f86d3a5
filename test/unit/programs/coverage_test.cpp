// The random programs of a usual run reach every op, and every emitter where it is hardest.

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cpu/emit_kernel.h"
#include "compiler/codegen/llvm/lower_to_llvm.h"
#include "compiler/pipeline.h"
#include "compiler/transforms/memory_plan.h"
#include "test/unit/programs/compiled.h"
#include "test/unit/programs/random_program.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/Regex.h"

#include <set>

using namespace mlir;

namespace tb::test {
namespace {

std::string emitterOf(Operation* hero) {
  if (auto reduce = dyn_cast_if_present<ReduceOp>(hero))
    return llvm::is_contained(reduce.getAxes(), rankOf(reduce.getInput()) - 1) ? "row reduce"
                                                                               : "column reduce";
  return hero ? hero->getName().stripDialect().str() : "loop";
}

/// The tensor whose last axis the kernel covers with vectors.
Value sweptBy(FusionOp fusion, Operation* hero) {
  if (auto grad = dyn_cast_if_present<ConvFilterGradOp>(hero))
    return grad.getOutput();
  if (auto reduce = dyn_cast_if_present<ReduceOp>(hero))
    return reduce.getInput();
  return hero ? hero->getResult(0) : fusion.getResult(0);
}

/// Whether whole vectors are followed by a part of one, even if the axes are merged.
bool hasRaggedTail(Value swept, const cpu::CpuLevel& level) {
  const int64_t lanes = level.vectorBytes / 4;
  const ArrayRef<int64_t> shape = shapeOf(swept);
  return !shape.empty() && shape.back() > lanes && ShapedType::getNumElements(shape) % lanes != 0;
}

bool writesOverAnOperand(FusionOp fusion) {
  return llvm::any_of(fusion.getResults(), [&](Value result) {
    return llvm::any_of(fusion.getOperands(), [&](Value operand) {
      return spanOf(operand).offset == spanOf(result).offset;
    });
  });
}

/// What the kernels of one level have done, in phrases such as "loop: in place".
class Coverage {
public:
  explicit Coverage(const cpu::CpuLevel& level) : level_(level) {}

  void add(const Program& program) {
    const auto planned = parseSourceString<ModuleOp>(
        *compileToText(*program.module, Stage::Planned, {.targets = {level_}}), &context());
    planned.get().walk([&](FusionOp fusion) { add(fusion); });
  }

  void expect(const std::string& emitter, std::initializer_list<const char*> features) const {
    for (const char* feature : features)
      EXPECT_TRUE(seen_.contains(emitter + ": " + feature))
          << emitter << ": " << feature << ", with vectors of " << level_.vectorBytes << " bytes";
  }

  bool hasEmitted(OperationName op) const { return ops_.contains(op); }

private:
  void add(FusionOp fusion) {
    fusion.walk([&](Operation* op) { ops_.insert(op->getName()); });
    const OwningOpRef<ModuleOp> code = ModuleOp::create(fusion.getLoc());
    const KernelInfo info = cpu::emitKernel(fusion, "kernel", level_, *code);
    Operation* hero = findHero(fusion);
    auto note = [&](const char* feature, bool holds) {
      if (holds)
        seen_.insert(emitterOf(hero) + ": " + feature);
    };
    const Value swept = sweptBy(fusion, hero);
    note("ragged tiles", info.phases.front().tasks > 1 && hasRaggedTail(swept, level_));
    note("partial results", info.phases.size() > 1);
    note("several results", fusion.getNumResults() > 1);
    note("in place", writesOverAnOperand(fusion));
    note("f64", elementType(swept).isF64());

    auto noteWindow = [&](auto conv, int64_t groups) {
      auto exceeds = [](ArrayRef<int64_t> values, int64_t usual) {
        return *llvm::max_element(values) > usual;
      };
      note("strides", exceeds(conv.getStrides(), 1));
      note("dilations", exceeds(conv.getDilations(), 1));
      note("padding", exceeds(conv.getPadding(), 0));
      note("groups", groups > 1);
    };
    if (auto conv = dyn_cast_if_present<PackedConvOp>(hero))
      noteWindow(conv, shapeOf(conv.getFilter()).front());
    if (auto grad = dyn_cast_if_present<ConvFilterGradOp>(hero))
      noteWindow(grad, grad.getGroups());
  }

  cpu::CpuLevel level_;
  std::set<std::string> seen_;
  DenseSet<OperationName> ops_;
};

void expectEveryEmitter(const Coverage& coverage) {
  coverage.expect("loop", {"ragged tiles", "several results", "in place", "f64"});
  for (const char* emitter : {"row reduce", "column reduce", "packed_conv"})
    coverage.expect(emitter,
                    {"ragged tiles", "partial results", "several results", "in place", "f64"});
  coverage.expect("conv_filter_grad", {"ragged tiles", "partial results", "f64"});
  for (const char* emitter : {"packed_conv", "conv_filter_grad"})
    coverage.expect(emitter, {"strides", "dilations", "padding", "groups"});
  for (const char* emitter : {"scatter_add", "top_k"})
    coverage.expect(emitter, {"ragged tiles"});
}

/// What the programs are like at `stage`, one after another.
std::string textAt(Stage stage, const Target& target, Program (*generate)(int), int seeds) {
  std::string text;
  for (const int seed : llvm::seq(seeds))
    text += *compileToText(*generate(seed).module, stage, {.targets = {target}});
  return text;
}

TEST(RandomPrograms, ReachSixteenBitContractions) {
  const std::string cpu = textAt(Stage::Layout, cpu::kAvx512Bf16, mixedRandomProgram, kMixedSeeds);
  for (const char* line : {"tb.packed_conv .*xi32>\\)", "tb.conv_filter_grad .*xi32>\\)"})
    EXPECT_TRUE(llvm::Regex(line, llvm::Regex::Newline).match(cpu)) << line;
  const std::string gpu = textAt(Stage::Layout, cuda::GpuLevel(), mixedRandomProgram, kMixedSeeds);
  for (const char* line : {"library_conv output .*xbf16>", "library_conv filter .*xbf16>",
                           "library_conv .*xf16>", "library_matmul .*f16>"})
    EXPECT_TRUE(llvm::Regex(line, llvm::Regex::Newline).match(gpu)) << line;
}

TEST(RandomPrograms, ReachEveryOpAndEmitter) {
  loadKernelDialects(context());
  auto levels = llvm::to_vector_of<Coverage, 2>(testedLevels());
  DenseSet<OperationName> written;
  for (const int seed : llvm::seq(kCompiledSeeds)) {
    const Program program = randomProgram(seed);
    program.module.get().walk([&](Operation* op) { written.insert(op->getName()); });
    for (Coverage& coverage : levels)
      coverage.add(program);
  }
  llvm::for_each(levels, expectEveryEmitter);

  // The first two compute nothing, and the next four have programs of their own. The compiler makes
  // the others.
  const std::set<StringRef> neverWritten = {"program",
                                            "custom_gradient",
                                            "scan",
                                            "all_gather",
                                            "largest",
                                            "add_at",
                                            "all_gather_start",
                                            "all_gather_wait",
                                            "fusion",
                                            "yield",
                                            "copy",
                                            "packed_conv",
                                            "all_reduce_start",
                                            "all_reduce_wait",
                                            "pair",
                                            "library_conv",
                                            "library_matmul"};
  for (const RegisteredOperationName op : context().getRegisteredOperationsByDialect("tb")) {
    SCOPED_TRACE(op.getStringRef().str());
    EXPECT_NE(written.contains(op), neverWritten.contains(op.stripDialect()));
    if (written.contains(op) && (op.hasTrait<Pointwise>() || op.hasTrait<Indexing>()))
      EXPECT_TRUE(levels.front().hasEmitted(op));
  }
}

} // namespace
} // namespace tb::test
