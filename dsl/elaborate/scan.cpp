#include "dsl/elaborate/scan.h"

#include "dsl/elaborate/convert.h"
#include "dsl/elaborate/entry.h"
#include "dsl/elaborate/evaluator.h"

namespace tb::dsl {
namespace {

// A loop carries, reads and stacks nests: a tensor, a number, `none`, or a list or record of nests.

/// The same nest, with each tensor or number replaced.
Value mapLeaves(const Value& nest, std::string_view what,
                llvm::function_ref<Value(const Value&)> replace) {
  if (nest.is<None>())
    return nest;
  if (nest.is<Tensor>() || nest.isNumber() || nest.is<bool>())
    return replace(nest);
  if (!nest.is<List>() && !nest.is<Record>())
    throw nest.mustBe(what, "tensors, alone or in lists and records");
  std::vector<Value> values;
  for (const Value& member : nest.members()->values)
    values.push_back(mapLeaves(member, what, replace));
  if (const auto* record = nest.getIf<Record>())
    return Record(record->names(), std::move(values));
  return List(std::move(values));
}

/// Returns the nest with tensors in place of numbers, and appends all its tensors to `leaves`.
Value flatten(Graph& graph, const Value& nest, std::string_view what, std::vector<Tensor>& leaves) {
  return mapLeaves(nest, what, [&](const Value& leaf) -> Value {
    return leaves.emplace_back(toTensor(graph, leaf, what));
  });
}

/// A nest like `like`, whose tensors are taken from the front of `leaves`.
Value unflatten(const Value& like, llvm::ArrayRef<Tensor>& leaves) {
  return mapLeaves(like, "", [&](const Value&) -> Value { return leaves.consume_front(); });
}

/// The tensors of `next`, which must be like `first`.
std::vector<Tensor> carry(Graph& graph, const Value& next, const Value& first) {
  std::vector<Tensor> leaves;
  if (const Value given = flatten(graph, next, "what is carried", leaves);
      given.text() != first.text())
    throw Error("shape-mismatch", "a turn is given {} to carry, but gives {}", first.text(),
                given.text());
  return leaves;
}

int64_t lengthOf(llvm::ArrayRef<Tensor> sequences, const BuiltinArgument& argument) {
  const auto fits = [&](const Tensor& sequence) {
    return sequence.rank() > 0 && sequence.shape().front() == sequences.front().shape().front();
  };
  if (sequences.empty() || !llvm::all_of(sequences, fits))
    throw Error("shape-mismatch", "{} must be tensors of one length along axis 0, not {}",
                argument.what, argument.value.text())
        .help("`repeat` takes a count of turns");
  return sequences.front().shape().front();
}

} // namespace

Value scan(const BuiltinCall& call) {
  Graph& graph = call.graph;
  Entry& entry = call.evaluator.entry("a loop");
  const Function step = call["step"].value.asFunction(call["step"].what);
  std::vector<Tensor> firsts;
  std::vector<Tensor> sequences;
  const Value first = flatten(graph, call["first"].value, call["first"].what, firsts);
  const Value inputs = flatten(graph, call["sequence"].value, call["sequence"].what, sequences);
  const TensorType counter{DType::I64, {lengthOf(sequences, call["sequence"])}};
  sequences.push_back(graph.emit("iota", {}, counter, {{"axis", 0}}));

  Value outputs;
  const std::vector<Tensor> results = graph.scan(
      firsts, sequences, call["reverse"].boolean() ? Graph::Turns::Downward : Graph::Turns::Upward,
      [&](llvm::ArrayRef<Tensor> arguments) {
        entry.beginTurn(arguments.back());
        const Value carried = unflatten(first, arguments);
        const Value result = call.evaluator.call(step, {carried, unflatten(inputs, arguments)});
        if (!result.is<List>() || result.members()->values.size() != 2)
          throw result.mustBe("the result of a turn", "a list of what to carry and what to stack")
              .help("give `[next, none]` to stack nothing");
        std::vector<Tensor> yielded = carry(graph, result.members()->values[0], first);
        outputs = flatten(graph, result.members()->values[1], "what is stacked", yielded);
        entry.endTurn();
        return yielded;
      });
  llvm::ArrayRef<Tensor> rest = results;
  const Value last = unflatten(first, rest);
  return List({last, unflatten(outputs, rest)});
}

Value allGather(const BuiltinCall& call) {
  Graph& graph = call.graph;
  Entry& entry = call.evaluator.entry("other ranks");
  if (graph.isInLoop())
    throw Error("misplaced", "a loop cannot gather from the ranks");
  const Function combine = call["combine"].value.asFunction(call["combine"].what);
  std::vector<Tensor> firsts;
  std::vector<Tensor> parts;
  const Value first = flatten(graph, call["first"].value, call["first"].what, firsts);
  const Value message = flatten(graph, call["message"].value, call["message"].what, parts);
  if (parts.empty())
    throw call["message"].mustBe("one tensor or more");
  for (Tensor& part : parts) {
    Dims shape = part.shape();
    shape.insert(shape.begin(), 1);
    const Tensor row = reshape(graph, part, shape);
    part = entry.fromAllRanks(graph.emit("all_gather", row, row.type));
  }

  const std::vector<Tensor> results =
      graph.scan(firsts, parts, Graph::Turns::OverRanks, [&](llvm::ArrayRef<Tensor> arguments) {
        const Value carried = unflatten(first, arguments);
        return carry(graph, call.evaluator.call(combine, {carried, unflatten(message, arguments)}),
                     first);
      });
  llvm::ArrayRef<Tensor> rest = results;
  return unflatten(first, rest);
}

} // namespace tb::dsl
