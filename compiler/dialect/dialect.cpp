#include "compiler/dialect/ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "compiler/dialect/dialect.cpp.inc"
#include "compiler/dialect/enums.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/dialect/ops.cpp.inc"

namespace tb {

void TbDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/dialect/ops.cpp.inc"
      >();
}

mlir::Operation* TbDialect::materializeConstant(mlir::OpBuilder& builder, mlir::Attribute value,
                                                mlir::Type type, mlir::Location loc) {
  auto elements = mlir::dyn_cast<mlir::ElementsAttr>(value);
  return elements ? ConstantOp::create(builder, loc, type, elements) : nullptr;
}

mlir::OpFoldResult ConstantOp::fold(FoldAdaptor) { return getValue(); }

} // namespace tb
