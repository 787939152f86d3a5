#include "compiler/dialect/ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "compiler/dialect/dialect.cpp.inc"
#include "compiler/dialect/enums.cpp.inc"

namespace tb {
namespace {

// The direct method goes without saying.

mlir::ParseResult parseMethod(mlir::OpAsmParser& parser, ConvMethodAttr& method) {
  llvm::StringRef word;
  if (mlir::failed(parser.parseOptionalKeyword(&word)))
    return mlir::success();
  const std::optional<ConvMethod> known = symbolizeConvMethod(word);
  if (!known)
    return parser.emitError(parser.getNameLoc()) << "has no method `" << word << "`";
  method = ConvMethodAttr::get(parser.getContext(), *known);
  return mlir::success();
}

void printMethod(mlir::OpAsmPrinter& printer, mlir::Operation*, ConvMethodAttr method) {
  if (method && method.getValue() != ConvMethod::Direct)
    printer << " " << stringifyConvMethod(method.getValue());
}

} // namespace
} // namespace tb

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
