#include "compiler/artifact/kernel_table.h"

#include "compiler/codegen/common/fusion_analysis.h"

#include "mlir/IR/OperationSupport.h"

using namespace mlir;

namespace tb {
namespace {

llvm::hash_code hashBody(FusionOp fusion) {
  llvm::hash_code hash = llvm::hash_combine_range(fusion.getOperandTypes());
  for (Operation& op : *fusion.getBody())
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(&op, OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::ignoreHashValue,
                                                OperationEquivalence::IgnoreLocations));
  return hash;
}

} // namespace

KernelTable::KernelTable(ModuleOp module) {
  DenseMap<llvm::hash_code, SmallVector<size_t, 1>> kernelsByHash;
  module.walk([&](FusionOp fusion) {
    if (isa<FusionOp>(fusion->getParentOp()))
      return; // A part of a batch.
    auto& candidates = kernelsByHash[hashBody(fusion)];
    const auto* same = llvm::find_if(
        candidates, [&](size_t kernel) { return computeAlike(kernels_[kernel], fusion); });
    if (same != candidates.end()) {
      indices_[fusion] = *same;
      return;
    }
    indices_[fusion] = kernels_.size();
    candidates.push_back(kernels_.size());
    kernels_.push_back(fusion);
  });
}

std::string KernelTable::name(size_t kernel) const {
  const FusionOp fusion = kernels_[kernel];
  const StringRef work =
      partsOf(fusion).size() > 1 ? "batch" : mainOpOf(fusion)->getName().stripDialect();
  return ("k" + Twine(kernel) + "_" + work).str();
}

Operation* mainOpOf(FusionOp fusion) {
  Operation* hero = findHero(partsOf(fusion).front());
  return hero ? hero : producerOf(fusion, 0);
}

} // namespace tb
