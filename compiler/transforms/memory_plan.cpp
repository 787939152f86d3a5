#include "compiler/transforms/memory_plan.h"

#include "compiler/transforms/storage.h"

using namespace mlir;

namespace tb {

ArenaSpan spanOf(VariableOp variable) {
  return {variable->getAttrOfType<DenseI64ArrayAttr>(kOffsetsAttr)[0],
          byteSize(variable.getType())};
}

ArenaSpan spanOf(Value value) {
  OpResult storage = storageOf(value);
  auto offsets = storage.getOwner()->getAttrOfType<DenseI64ArrayAttr>(kOffsetsAttr);
  return {offsets[storage.getResultNumber()], byteSize(value.getType())};
}

ArenaSpan temporariesOf(ModuleOp module) {
  auto extent = module->getAttrOfType<DenseI64ArrayAttr>(kTemporariesAttr);
  return {extent[0], extent[1]};
}

} // namespace tb
