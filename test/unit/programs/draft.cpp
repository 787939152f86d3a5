#include "test/unit/programs/draft.h"

#include "compiler/reference/evaluate.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace tb::test {
namespace {

using reference::Scalar;
using reference::Tensor;

constexpr int kPrecision = std::numeric_limits<float>::digits;

double largest(const Tensor& tensor) {
  double size = 0;
  for (const Scalar& element : tensor)
    size = std::max(size, std::abs(element.real));
  return size;
}

/// The width of a fixed-point format that holds all elements, or more than `kPrecision`.
int fixedPointBits(const Tensor& tensor) {
  int exponent = 0;
  std::frexp(largest(tensor), &exponent);
  const double scale = std::ldexp(1.0, 2 * kPrecision - exponent);
  uint64_t used = uint64_t{1} << 2 * kPrecision;
  for (const Scalar& element : tensor) {
    const double scaled = std::abs(element.real) * scale;
    used |= scaled == std::floor(scaled) ? static_cast<uint64_t>(scaled) : 1;
  }
  return 2 * kPrecision - std::countr_zero(used);
}

/// Whether every partial sum fits an f32. Each element of an operand is in at most one of its
/// terms.
bool sumsExactly(reference::Operands operands) {
  int bits = 0;
  int64_t terms = std::numeric_limits<int64_t>::max();
  for (const Tensor* operand : operands) {
    if (!operand->isFloat())
      continue;
    bits += fixedPointBits(*operand);
    terms = std::min(terms, operand->size());
  }
  return bits + static_cast<int>(llvm::Log2_64_Ceil(terms)) <= kPrecision;
}

bool keepsExactness(Operation* op, reference::Operands operands, const Tensor& result) {
  if (!result.isFloat())
    return true;
  if (isa<DivOp, PowOp, SqrtOp, ExpOp, LogOp, Log1pOp, SinOp, CosOp, TanhOp, ErfOp>(op))
    return false;
  auto reduce = dyn_cast<ReduceOp>(op);
  if ((reduce && reduce.getCombiner() == Combiner::Sum) ||
      isa<OverlapAddOp, ScatterAddOp, MatmulOp, ConvOp, ConvInputGradOp, ConvFilterGradOp>(op))
    return sumsExactly(operands);
  return llvm::all_of(result, [](Scalar x) { return x.real == static_cast<float>(x.real); });
}

} // namespace

Draft::Draft() : builder_(&context()) {
  const Location loc = builder_.getUnknownLoc();
  program_.module = ModuleOp::create(loc);
  builder_.setInsertionPointToStart(program_.module->getBody());
  auto entry = func::FuncOp::create(builder_, loc, kEntry, builder_.getFunctionType({}, {}));
  builder_.setInsertionPointToStart(entry.addEntryBlock());
}

FlatSymbolRefAttr Draft::declare(StringRef label, RankedTensorType type) {
  OpBuilder outside(builder_.getBlock()->getParentOp());
  const std::string name = (label + "." + Twine(variableCount_++)).str();
  VariableOp::create(outside, outside.getUnknownLoc(), Role::State, name, type);
  return FlatSymbolRefAttr::get(&context(), name);
}

Value Draft::input(Tensor tensor) {
  const FlatSymbolRefAttr name = declare("in", tensor.type());
  const Value load = builder().create<LoadOp>(tensor.type(), name);
  program_.inputs.emplace(name.getValue(), tensor);
  facts_.emplace(load.getDefiningOp(), Facts{std::move(tensor), true});
  return inputs_.emplace_back(load);
}

void Draft::output(Value value, StringRef label) {
  StoreOp::create(builder_, value.getLoc(), declare(label, tensorType(value)), value);
}

void Draft::overwrite(Value input, Value value) {
  if (!overwritten_.insert(input).second)
    return output(value);
  StoreOp::create(builder_, value.getLoc(), input.getDefiningOp<LoadOp>().getVariableAttr(), value);
}

double Draft::magnitude(Value value) { return largest(factsOf(value).tensor); }

const Draft::Facts& Draft::factsOf(Value value) {
  Operation* op = value.getDefiningOp();
  if (const auto known = facts_.find(op); known != facts_.end())
    return known->second;
  if (isa<AllReduceOp, StopGradientOp>(op))
    return factsOf(op->getOperand(0));

  const auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return &factsOf(operand).tensor; });
  Tensor result = *reference::evaluate(op, operands);
  const bool exact = llvm::all_of(op->getOperands(), [&](Value x) { return isExact(x); }) &&
                     keepsExactness(op, operands, result);
  return facts_.emplace(op, Facts{std::move(result), exact}).first->second;
}

void Draft::narrowExactOps(Type narrow) {
  SmallVector<Operation*> ops;
  for (Operation& op : *builder_.getBlock()) {
    const bool moves = (op.hasTrait<Indexing>() && !isa<OverlapAddOp>(op)) || isa<SelectOp>(op);
    if ((moves || isContraction(&op)) && elementType(op.getResult(0)).isF32() &&
        isExact(op.getResult(0)))
      ops.push_back(&op);
  }
  for (Operation* op : ops) {
    OpBuilder around(op);
    const TensorBuilder b(around, op->getLoc());
    for (OpOperand& operand : op->getOpOperands())
      if (elementType(operand.get()).isF32())
        operand.set(b.cast(operand.get(), narrow));
    Value result = op->getResult(0);
    result.setType(tensorType(result).clone(narrow));
    around.setInsertionPointAfter(op);
    const Value wide = b.cast(result, around.getF32Type());
    result.replaceAllUsesExcept(wide, wide.getDefiningOp());
  }
}

Program Draft::finish(const Tolerance& tolerance) {
  for (Operation& op : llvm::make_early_inc_range(llvm::reverse(*builder_.getBlock())))
    if (isOpTriviallyDead(&op))
      op.erase();
  func::ReturnOp::create(builder_, builder_.getUnknownLoc());
  program_.tolerance = tolerance;
  return std::move(program_);
}

} // namespace tb::test
