#include "dsl/elaborate/subscripts.h"

#include "dsl/elaborate/convert.h"

namespace tb::dsl {
namespace {

using Kind = ast::Subscript::Kind;

struct Range {
  int64_t start;
  int64_t count;
  int64_t step = 1;
};

/// Counts a negative index from the end. Unlike in Python, the end of a range is never clipped.
int64_t position(const Value& index, int64_t length, bool mayBeEnd) {
  const int64_t given = index.asInteger("an index");
  if (given < -length || given > (mayBeEnd ? length : length - 1))
    throw Error("out-of-range", "index {} is out of range for a length of {}", given, length);
  return given < 0 ? given + length : given;
}

Range toRange(const Subscript& subscript, int64_t length) {
  if (subscript.kind == Kind::Element)
    return {position(subscript.start, length, false), 1};
  const int64_t start = subscript.start.is<None>() ? 0 : position(subscript.start, length, true);
  const int64_t stop = subscript.stop.is<None>() ? length : position(subscript.stop, length, true);
  const int64_t step = subscript.step.is<None>() ? 1 : subscript.step.asInteger("a step");
  if (step < 1)
    throw subscript.step.mustBe("a step", "positive").help("`reverse` turns an axis around");
  const int64_t count = windowCount(stop - start, 1, step);
  return {start, count, count > 1 ? step : 1};
}

Value subscriptList(const std::vector<Value>& elements, llvm::ArrayRef<Subscript> subscripts) {
  if (subscripts.size() != 1 || subscripts[0].kind == Kind::Ellipsis)
    throw Error("type-mismatch", "a list takes one index or one range");
  const Range range = toRange(subscripts[0], std::ssize(elements));
  if (subscripts[0].kind == Kind::Element)
    return elements[range.start];
  std::vector<Value> chosen;
  chosen.reserve(range.count);
  for (int64_t i = 0; i < range.count; ++i)
    chosen.push_back(elements[range.start + i * range.step]);
  return List(std::move(chosen));
}

/// One subscript for each axis: `...`, or else the end, stands for the axes that are taken whole.
std::vector<Subscript> spellOut(llvm::ArrayRef<Subscript> subscripts, const Tensor& tensor) {
  std::vector<Subscript> all = subscripts;
  auto gap = std::ranges::find(all, Kind::Ellipsis, &Subscript::kind);
  if (gap != all.end())
    gap = all.erase(gap);
  if (std::ranges::count(all, Kind::Ellipsis, &Subscript::kind) > 0)
    throw Error("syntax", "a subscript has at most one `...`");
  if (std::ssize(all) > tensor.rank())
    throw Error("shape-mismatch", "{} has too few axes for {}", tensor.type.text(),
                counted(all.size(), "subscript", "subscripts"));
  all.insert(gap, tensor.rank() - all.size(), {Kind::Range});
  return all;
}

Value subscriptTensor(Graph& graph, const Tensor& tensor, llvm::ArrayRef<Subscript> subscripts) {
  Dims starts;
  Dims strides;
  Dims sliced;
  Dims kept;
  for (const auto& [subscript, length] :
       llvm::zip_equal(spellOut(subscripts, tensor), tensor.shape())) {
    if (subscript.start.is<Tensor>())
      throw subscript.start.mustBe("an index", "an integer")
          .help("`gather` picks rows by indices that are known only at run time");
    const Range range = toRange(subscript, length);
    starts.push_back(range.start);
    strides.push_back(range.step);
    sliced.push_back(range.count);
    if (subscript.kind == Kind::Range)
      kept.push_back(range.count);
  }
  if (sliced == tensor.shape())
    return reshape(graph, tensor, kept);
  return reshape(graph,
                 graph.emit("slice", tensor, {tensor.dtype(), sliced},
                            {{"starts", starts}, {"strides", strides}}),
                 kept);
}

} // namespace

Value selectField(const Value& base, std::string_view name) {
  if (const auto* tensor = base.getIf<Tensor>()) {
    if (name == "shape")
      return toList(tensor->shape());
    if (name == "rank")
      return tensor->rank();
    if (name == "dtype")
      return std::string(nameOf(tensor->dtype()));
    if (name == "limit")
      return tensor->limit ? Value(*tensor->limit) : Value();
    throw Error("unknown-name", "a tensor has `shape`, `rank`, `dtype` and `limit`, but no `{}`",
                name)
        .help(fmt::format("a function is called as `{0}(x)` or `x |> {0}()`", name))
        .suggest(name, {"shape", "rank", "dtype", "limit"});
  }
  const auto* record = base.getIf<Record>();
  if (record == nullptr)
    throw Error("type-mismatch", "{} has no `{}`", base.describe(), name);
  if (const Value* field = record->find(name))
    return *field;
  throw Error("unknown-name", "this record has no `{}`", name)
      .help(record->names().empty() ? "" : "it has " + listed(record->names()))
      .suggest(name, record->names());
}

Value applySubscripts(Graph& graph, const Value& base, llvm::ArrayRef<Subscript> subscripts) {
  if (const auto* tensor = base.getIf<Tensor>())
    return subscriptTensor(graph, *tensor, subscripts);
  if (const auto* list = base.getIf<List>())
    return subscriptList(list->elements(), subscripts);
  throw base.mustBe("what comes before `[`", "a list or a tensor");
}

} // namespace tb::dsl
