#include "compiler/reference/interpreter.h"

#include "compiler/reference/evaluate.h"

#include <unordered_map>

using namespace mlir;

namespace tb::reference {
namespace {

using Tensors = std::vector<Tensor>;

Tensor evaluateConstant(ConstantOp op) {
  Tensor result(op.getType());
  for (auto [element, attribute] : llvm::zip_equal(result, op.getValue().getValues<Attribute>())) {
    if (auto real = dyn_cast<FloatAttr>(attribute))
      element.real = real.getValueAsDouble();
    else if (auto boolean = dyn_cast<BoolAttr>(attribute))
      element.integer = boolean.getValue();
    else
      element.integer = cast<IntegerAttr>(attribute).getInt();
  }
  return result;
}

Tensors copies(Operands operands) {
  Tensors tensors;
  for (const Tensor* operand : operands)
    tensors.push_back(*operand);
  return tensors;
}

class Interpreter {
public:
  explicit Interpreter(const Variables& variables) : variables_(variables) {}

  /// Returns the operands of the block's terminator.
  FailureOr<Tensors> runBlock(Block& block, Tensors arguments) {
    auto bind = [&](ValueRange names, Tensors tensors) {
      for (auto [name, tensor] : llvm::zip_equal(names, tensors))
        values_.insert_or_assign(name.getAsOpaquePointer(), std::move(tensor));
    };
    auto operandsOf = [&](Operation& op) {
      return llvm::map_to_vector(op.getOperands(), [&](Value operand) -> const Tensor* {
        return &values_.at(operand.getAsOpaquePointer());
      });
    };

    bind(block.getArguments(), std::move(arguments));
    for (Operation& op : block.without_terminator()) {
      FailureOr<Tensors> results = runOp(&op, operandsOf(op));
      if (failed(results))
        return failure();
      bind(op.getResults(), std::move(*results));
    }
    return copies(operandsOf(block.back()));
  }

  Variables takeStores() { return std::move(stores_); }

private:
  FailureOr<Tensors> runOp(Operation* op, Operands operands) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      const auto variable = variables_.find(std::string_view(load.getVariable()));
      return Tensors{variable == variables_.end() ? Tensor(load.getType()) : variable->second};
    }
    if (auto store = dyn_cast<StoreOp>(op)) {
      stores_.insert_or_assign(store.getVariable().str(), *operands.front());
      return Tensors();
    }
    if (auto fusion = dyn_cast<FusionOp>(op))
      return runBlock(*fusion.getBody(), copies(operands));
    if (auto loop = dyn_cast<ScanOp>(op))
      return runLoop(loop, operands);
    if (isCollective(op) || isa<CopyOp, StopGradientOp, CustomGradientOp>(op))
      return copies(operands.take_front(op->getNumResults()));
    if (std::optional<Tensor> result = evaluate(op, operands))
      return Tensors{std::move(*result)};
    return op->emitOpError() << "cannot be interpreted";
  }

  FailureOr<Tensors> runLoop(ScanOp loop, Operands operands) {
    const size_t carried = loop.getFirsts().size();
    Tensors results = copies(operands.take_front(carried));
    for (const Type stack : loop.getStacks().getTypes())
      results.emplace_back(stack);
    for (int64_t count = 0; count < loop.getLength(); ++count) {
      const int64_t turn = loop.getReverse() ? loop.getLength() - 1 - count : count;
      Tensors arguments(results.begin(), results.begin() + static_cast<int64_t>(carried));
      for (const Value slice : loop.getSlices()) {
        const Tensor& sequence = *operands[arguments.size()];
        Tensor& argument = arguments.emplace_back(slice.getType());
        std::copy_n(sequence.begin() + turn * argument.size(), argument.size(), argument.begin());
      }
      llvm::append_range(arguments, copies(operands.drop_front(arguments.size())));

      FailureOr<Tensors> yielded = runBlock(*loop.getBody(), std::move(arguments));
      if (failed(yielded))
        return failure();
      for (auto [number, value] : llvm::enumerate(*yielded))
        llvm::copy(value, results[number].begin() + (number < carried ? 0 : turn * value.size()));
    }
    return results;
  }

  const Variables& variables_;
  /// Of all blocks, since a loop's region may use those around it. The nodes never move.
  std::unordered_map<const void*, Tensor> values_;
  /// Held back until the end, since a load sees the value from before the entry point.
  Variables stores_;
};

} // namespace

std::optional<Tensor> evaluate(Operation* op, Operands operands) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return evaluateConstant(constant);
  if (op->hasTrait<Pointwise>())
    return evaluatePointwise(op, operands);
  if (op->hasTrait<Indexing>())
    return evaluateIndexing(op, operands);
  return evaluateReduction(op, operands);
}

FailureOr<Tensors> run(func::FuncOp function, Variables& variables, ArrayRef<Tensor> arguments) {
  Interpreter interpreter(variables);
  FailureOr<Tensors> results = interpreter.runBlock(function.front(), arguments.vec());
  if (succeeded(results))
    for (auto& [name, tensor] : interpreter.takeStores())
      variables.insert_or_assign(name, std::move(tensor));
  return results;
}

} // namespace tb::reference
