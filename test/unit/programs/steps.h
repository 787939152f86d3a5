// The steps that random programs are made of. Each applies an op or an idiom to a value.
//
// An f32 program can be compared with an f64 interpreter only if it is well conditioned. So floats
// are kept near 1 and off poles, and only exact values reach an op with a jump, such as `compare`.
// Where a gradient is taken, that includes ops with a kink, such as `max`.

#pragma once

#include "test/unit/programs/dice.h"
#include "test/unit/programs/draft.h"

namespace tb::test {

/// What the steps of one program share.
struct Author {
  Dice dice;
  /// The most elements that a step's result may have.
  int64_t maxElements;
  Draft draft;
  /// The program's main float type.
  mlir::Type real;
  bool takesGradient = false;
  /// The results of the steps so far.
  llvm::SmallVector<mlir::Value> history;

  mlir::Value input(DimsRef shape, mlir::Type element);
  /// A further operand: a new input, a constant, a broadcast, or something from `history`.
  mlir::Value operand(DimsRef shape, mlir::Type element);
  mlir::Value operandLike(mlir::Value like) { return operand(shapeOf(like), elementType(like)); }
  mlir::Value exactOperandLike(mlir::Value like);

  mlir::Type integer() { return mlir::IntegerType::get(&context(), dice.among({32, 64})); }
  bool allowsKink(mlir::Value value) { return !takesGradient || draft.isExact(value); }
  /// `value`, scaled down by a power of two if it is a large float.
  mlir::Value tamed(mlir::Value value);
};

inline bool isFloat(mlir::Value value) { return mlir::isa<mlir::FloatType>(elementType(value)); }
inline bool isBool(mlir::Value value) { return elementType(value).isInteger(1); }

/// Returns null where it does not apply to `x`.
using Step = mlir::Value (*)(Author& author, mlir::Value x);

/// These keep the shape.
llvm::ArrayRef<Step> pointwiseSteps();
llvm::ArrayRef<Step> indexingSteps();

mlir::Value reduce(Author& author, mlir::Value x);
/// Combines `x` with reductions of it, as batch norm and softmax do.
mlir::Value normalize(Author& author, mlir::Value x);
mlir::Value pool(Author& author, mlir::Value x);
mlir::Value scatterAdd(Author& author, mlir::Value x);
mlir::Value topK(Author& author, mlir::Value x);
mlir::Value matmul(Author& author, mlir::Value x);
/// One of the three convolutions.
mlir::Value convolve(Author& author, mlir::Value x);

} // namespace tb::test
