#include "test/gpu_programs/selection.h"

#include "compiler/codegen/common/fusion_analysis.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/dialect/shapes.h"
#include "compiler/pipeline.h"
#include "test/unit/programs/compiled_for_gpu.h"
#include "test/unit/programs/random_program.h"
#include "test/unit/programs/written_program.h"

#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tb::test {
namespace {

std::string emitterOf(FusionOp fusion) {
  Operation* hero = findHero(fusion);
  if (hero == nullptr)
    return cuda::createTransposeEmitter(fusion) ? "transpose" : "loop";
  if (auto reduce = dyn_cast<ReduceOp>(hero))
    return llvm::is_contained(reduce.getAxes(), rankOf(reduce.getInput()) - 1) ? "row reduce"
                                                                               : "column reduce";
  const std::string name = hero->getName().stripDialect().str();
  auto conv = dyn_cast<LibraryConvOp>(hero);
  return conv ? name + " " + stringifyEnum(conv.getKind()).str() : name;
}

std::set<std::string> featuresOf(const Program& program, const cuda::GpuLevel& level) {
  const FailureOr<std::string> text =
      compileToText(*program.module, Stage::Planned, {.targets = {level}});
  if (failed(text))
    throw std::runtime_error("cannot compile\n" + toText(*program.module));
  std::set<std::string> features;
  const auto planned = parseSourceString<ModuleOp>(*text, &context());
  planned.get().walk<WalkOrder::PreOrder>([&](FusionOp kernel) {
    const SmallVector<FusionOp> parts = partsOf(kernel);
    if (parts.size() > 1)
      features.insert("batch");
    for (FusionOp part : parts)
      for (const Value operand : part.getOperands())
        features.insert(llvm::formatv("{0}, {1}, {2} blocks to fill", emitterOf(part),
                                      elementType(operand), level.blocksToFill));
    return WalkResult::skip();
  });
  return features;
}

Candidate describe(std::string name, Program program, const cuda::GpuLevel& level) {
  Candidate candidate{.name = std::move(name), .level = level};
  candidate.features = featuresOf(program, level);
  for (VariableOp variable : program.module->getOps<VariableOp>())
    candidate.bytes += byteSize(variable.getType());
  candidate.program = std::move(program);
  return candidate;
}

} // namespace

std::vector<Candidate> listCandidates() {
  std::vector<Candidate> candidates;
  for (const int seed : llvm::seq(seedCount(kCompiledSeeds)))
    candidates.push_back(
        describe("random-" + std::to_string(seed), randomProgram(seed), gpuLevelFor(seed)));
  for (const int seed : llvm::seq(seedCount(kMixedSeeds)))
    candidates.push_back(
        describe("mixed-" + std::to_string(seed), mixedRandomProgram(seed), gpuLevelFor(seed)));
  for (const std::string& name : caseNames()) {
    for (const int64_t blocks : {cuda::GpuLevel().blocksToFill, int64_t{2}}) {
      Candidate& candidate = candidates.emplace_back(describe(
          name + "-" + std::to_string(blocks), writtenProgram(name), {.blocksToFill = blocks}));
      // A case was written because nothing else reaches it.
      candidate.features.insert(candidate.name);
    }
  }
  return candidates;
}

Selection select(const std::vector<Candidate>& candidates, int64_t budgetBytes) {
  Selection selection;
  std::vector<const Candidate*> bySize;
  for (const Candidate& candidate : candidates) {
    bySize.push_back(&candidate);
    selection.missed.insert(candidate.features.begin(), candidate.features.end());
  }
  std::ranges::sort(bySize, {},
                    [](const Candidate* one) { return std::tie(one->bytes, one->name); });

  auto take = [&](const Candidate* candidate) {
    if (candidate->bytes > budgetBytes || llvm::is_contained(selection.programs, candidate))
      return;
    budgetBytes -= candidate->bytes;
    selection.programs.push_back(candidate);
    for (const std::string& feature : candidate->features)
      selection.missed.erase(feature);
  };
  auto isMissed = [&](const std::string& feature) { return selection.missed.contains(feature); };
  for (const Candidate* candidate : bySize)
    if (llvm::any_of(candidate->features, isMissed))
      take(candidate);
  llvm::for_each(bySize, take);
  return selection;
}

} // namespace tb::test
