// The ops of the `tb` dialect. The .td files beside this one specify them.

#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "compiler/dialect/dialect.h.inc"
#include "compiler/dialect/enums.h.inc"

namespace tb {

/// Marks ops whose result element depends only on the operand elements at the same index.
template <typename Op>
class Pointwise : public mlir::OpTrait::TraitBase<Op, Pointwise> {};

/// Marks ops whose result element is a cheap function of a few operand elements.
template <typename Op>
class Indexing : public mlir::OpTrait::TraitBase<Op, Indexing> {};

inline mlir::RankedTensorType tensorType(mlir::Value value) {
  return mlir::cast<mlir::RankedTensorType>(value.getType());
}

inline llvm::ArrayRef<int64_t> shapeOf(mlir::Value value) { return tensorType(value).getShape(); }

inline int64_t rankOf(mlir::Value value) { return tensorType(value).getRank(); }

inline mlir::Type elementType(mlir::Value value) { return tensorType(value).getElementType(); }

/// Whether `element` is one of the 16-bit floats.
inline bool isNarrow(mlir::Type element) { return element.isF16() || element.isBF16(); }

/// The bytes that one element takes in memory. A boolean takes one.
inline int64_t elementBytes(mlir::Type element) {
  return (static_cast<int64_t>(element.getIntOrFloatBitWidth()) + 7) / 8;
}

inline int64_t byteSize(mlir::Type tensor) {
  auto type = mlir::cast<mlir::RankedTensorType>(tensor);
  return type.getNumElements() * elementBytes(type.getElementType());
}

/// The type of one slice along axis 0.
inline mlir::RankedTensorType sliceType(mlir::Value sequence) {
  return tensorType(sequence).clone(shapeOf(sequence).drop_front());
}

/// The type of `length` such slices.
inline mlir::RankedTensorType stackType(mlir::Value slice, int64_t length) {
  llvm::SmallVector<int64_t> shape{length};
  llvm::append_range(shape, shapeOf(slice));
  return tensorType(slice).clone(shape);
}

/// A tensor of booleans in the shape of `type`. Any other type is left for the verifier to refuse.
inline mlir::Type boolTensorLike(mlir::Type type) {
  auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return tensor ? tensor.clone(mlir::IntegerType::get(type.getContext(), 1)) : type;
}

} // namespace tb

#define GET_OP_CLASSES
#include "compiler/dialect/ops.h.inc"

namespace tb {

/// The value that `value` is a view of, through any reshapes.
inline mlir::Value viewedValue(mlir::Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getInput();
  return value;
}

/// The 16-bit value that `value` is a cast of, or null.
inline mlir::Value narrowSource(mlir::Value value) {
  auto cast = value.getDefiningOp<CastOp>();
  return cast && isNarrow(elementType(cast.getInput())) ? cast.getInput() : mlir::Value();
}

/// Whether `op` is a contraction as programs write it, and not in a target's layout.
inline bool isContraction(mlir::Operation* op) {
  return mlir::isa<MatmulOp, ConvOp, ConvInputGradOp, ConvFilterGradOp>(op);
}

/// Whether `op` is a collective, or a part of one. Each result lies in its operand's bytes.
inline bool isCollective(mlir::Operation* op) {
  return mlir::isa<AllReduceOp, AllReduceStartOp, AllReduceWaitOp, AllGatherOp, AllGatherStartOp,
                   AllGatherWaitOp>(op);
}

inline bool isLibraryCall(mlir::Operation* op) {
  return mlir::isa_and_present<LibraryConvOp, LibraryMatmulOp>(op);
}

} // namespace tb
