// Builds the scalar and vector code of a kernel. It hides the arith, scf, vector and llvm dialects
// from the emitters, which then read as loops, and compile quickly.

#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace tb {

/// A value is either uniform (a scalar that stands for all lanes) or a vector of `lanes()`
/// elements. Operations take either, and give a vector if any operand is one. Indices are i32 in
/// vectors, and of `indexType()` when uniform. A 16-bit float is held as the i16 of its bits.
class CodeBuilder {
public:
  using Value = mlir::Value;
  using Type = mlir::Type;
  using Action = llvm::function_ref<void()>;
  using Producer = llvm::function_ref<Value()>;

  CodeBuilder(mlir::Location loc, int64_t lanes, unsigned indexBits = 64)
      : builder_(loc.getContext()), loc_(loc), lanes_(lanes),
        indexType_(builder_.getIntegerType(indexBits)) {}

  mlir::OpBuilder& builder() { return builder_; }
  mlir::Location loc() const { return loc_; }
  int64_t lanes() const { return lanes_; }
  Type indexType() const { return indexType_; }
  /// The type of a uniform value that stands for a tensor's `element`.
  static Type scalarOf(Type element);

  template <typename Op, typename... Args>
  Op create(Args&&... args) {
    return Op::create(builder_, loc_, std::forward<Args>(args)...);
  }

  // Lanes.

  static bool isVector(Value value) { return mlir::isa<mlir::VectorType>(value.getType()); }
  Type vectorOf(Type element) const { return mlir::VectorType::get(lanes_, scalarOf(element)); }
  /// `element`, as a vector if `value` is one.
  Type typeLike(Value value, Type element) const {
    return isVector(value) ? vectorOf(element) : scalarOf(element);
  }
  Value spread(Value value);
  /// Spreads both values if either is a vector.
  void match(Value& lhs, Value& rhs);
  /// The i32 vector 0, step, 2 * step, ...
  Value ramp(int64_t step);
  /// Lane i of the result is lane `picks[i]` of `lhs` followed by `rhs`.
  Value shuffle(Value lhs, Value rhs, llvm::ArrayRef<int64_t> picks);
  Value lane(Value vector, int64_t number);
  /// The first lanes of the parts, one from each in turn.
  Value interleave(llvm::ArrayRef<Value> parts);
  /// The mask whose lane i is lane `pick(i)` of `mask`, or off where there is no such lane.
  Value moveMask(Value mask, llvm::function_ref<int64_t(int64_t)> pick);

  // Constants.

  Value constant(mlir::TypedAttr value);
  Value zero(Type element) { return constant(builder_.getZeroAttr(element)); }
  Value index(int64_t value) { return constant(builder_.getIntegerAttr(indexType_, value)); }
  /// An integer of the same type as `like`.
  Value integerLike(Value like, int64_t value);

  // Integer arithmetic. Division, remainder and order are unsigned unless they say otherwise.

  Value add(Value lhs, Value rhs);
  Value add(Value lhs, int64_t rhs) { return add(lhs, integerLike(lhs, rhs)); }
  Value sub(Value lhs, Value rhs);
  Value mul(Value lhs, Value rhs);
  Value mul(Value lhs, int64_t rhs) { return mul(lhs, integerLike(lhs, rhs)); }
  Value div(Value lhs, int64_t rhs);
  Value divSigned(Value lhs, int64_t rhs);
  Value rem(Value lhs, int64_t rhs);
  Value min(Value lhs, int64_t rhs);
  Value below(Value lhs, Value rhs);
  Value below(Value lhs, int64_t rhs) { return below(lhs, integerLike(lhs, rhs)); }
  /// Sign-extends or truncates.
  Value resize(Value value, Type element);

  /// lhs * rhs + addend on vectors of floats, rounded once.
  Value multiplyAdd(Value lhs, Value rhs, Value addend);

  /// The same bits as another type of as many, which may have other lanes.
  Value reinterpret(Value value, Type type);

  // Conditions. A null condition is true.

  /// The constant mask of the first `count` lanes.
  Value firstLanes(int64_t count);
  Value both(Value lhs, Value rhs);
  Value select(Value condition, Value onTrue, Value onFalse);

  // Control flow, on uniform values.

  void loop(Value begin, Value end, int64_t step, llvm::function_ref<void(Value)> body);
  /// `count` must be positive: the test comes at the end, which leaves one branch in the loop.
  void loop(Value count, llvm::function_ref<void(Value)> body);
  /// Repeats `body` until it returns false.
  void repeat(Producer body);
  void when(Value condition, Action onTrue, Action onFalse = nullptr);
  Value choose(Value condition, Type type, Producer onTrue, Producer onFalse);

  // Memory. Offsets count elements. A mask may be null; lanes that are off touch no memory, and
  // load as zero. A boolean takes a byte. An address is aligned to `multiple` elements, where zero
  // stands for any number.

  Type pointerType();
  /// A hint that the cache line at `address`, which may be anything, will soon be read.
  void prefetch(Value address);
  Value advance(Value pointer, Type element, Value offset);
  /// Whether two addresses are not the same.
  Value differ(Value lhs, Value rhs);
  Value loadScalar(Value address, Type element);
  Value loadVector(Value address, Type element, Value mask = {}, int64_t multiple = 1);
  /// Lane l is the element `l * step` after the address.
  Value loadStrided(Value address, Type element, int64_t step, Value mask);
  Value gather(Value pointer, Type element, Value offsets, Value mask);
  void store(Value address, Value value, Value mask = {}, int64_t multiple = 1);
  /// The address of a local variable that starts as `initial`. It ends up in a register.
  Value local(Value initial);

private:
  Type storageType(Type element);
  Value fromStorage(Value value, Type element);
  using PieceVisitor = llvm::function_ref<void(int64_t first, int64_t count)>;
  bool splitIntoPieces(Value mask, PieceVisitor visit) const;

  mlir::OpBuilder builder_;
  mlir::Location loc_;
  int64_t lanes_;
  Type indexType_;
};

} // namespace tb
