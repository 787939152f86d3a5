#include "compiler/dialect/verify.h"

#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace tb {
namespace {

LogicalResult verifyAccess(Operation* op, FlatSymbolRefAttr name, Type type,
                           SymbolTableCollection& symbols) {
  auto variable = symbols.lookupNearestSymbolFrom<VariableOp>(op, name);
  if (!variable)
    return op->emitOpError() << "names " << name << ", which is no variable";
  if (variable.getType() != type)
    return op->emitOpError() << "uses " << name << " as " << type << ", but it is "
                             << variable.getType();
  return success();
}

bool isLastStore(StoreOp store) {
  return std::none_of(std::next(store->getIterator()), store->getBlock()->end(),
                      llvm::IsaPred<StoreOp>);
}

LogicalResult verifyDistinctStores(Block& block) {
  DenseSet<Attribute> stored;
  for (StoreOp store : block.getOps<StoreOp>())
    if (!stored.insert(store.getVariableAttr()).second)
      return store.emitOpError() << "sets " << store.getVariableAttr() << " a second time";
  return success();
}

} // namespace

LogicalResult VariableOp::verify() {
  auto type = cast<RankedTensorType>(getType());
  const bool isSetting = getRole() == Role::Setting;
  if (!isSetting && (getDefaults() || getHelp()))
    return emitOpError() << "is no setting, so has no 'defaults' or 'help'";
  if (isSetting && (!getDefaults() || std::ssize(*getDefaults()) != type.getNumElements()))
    return emitOpError() << "needs " << type.getNumElements() << " values in 'defaults'";
  if (getLimit() && (getRole() != Role::Input || !type.getElementType().isInteger()))
    return emitOpError() << "is no integer input, so has no 'limit'";
  if (getFrozen() && getRole() != Role::Param)
    return emitOpError() << "is no parameter, so cannot be frozen";
  if (getPerRank() && getRole() != Role::Optimizer)
    return emitOpError() << "is no optimizer state, so cannot be per rank";
  return success();
}

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection& symbolTable) {
  return verifyAccess(*this, getVariableAttr(), getType(), symbolTable);
}

LogicalResult StoreOp::verifySymbolUses(SymbolTableCollection& symbolTable) {
  if (failed(verifyAccess(*this, getVariableAttr(), getValue().getType(), symbolTable)))
    return failure();
  // One store checks for all, so that verification stays linear.
  return isLastStore(*this) ? verifyDistinctStores(*(*this)->getBlock()) : success();
}

LogicalResult AllGatherOp::verify() { return verify::gathered(*this); }

} // namespace tb
