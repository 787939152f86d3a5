// Runs a program's own exchange of gradients, such as a compressor, in place of their plain sum.

#include "dsl/elaborate/convert.h"
#include "dsl/elaborate/entry.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tb::dsl {
namespace {

/// The sum over all ranks of what only one rank sees: its gradients, and its memory of them.
constexpr const char* kPrivateTotal = "staged.exchange_total";

} // namespace

std::optional<Function> Entry::findExchange() {
  for (const ast::Definition* definition : program_.exchanges) {
    trace_.here = {definition->name};
    if (const Value value = evaluator_.valueOf(*definition); !value.is<None>())
      return value.asFunction(fmt::format("`{}`", kExchangeFunction));
  }
  return std::nullopt;
}

/// Returns the sum over the ranks, as the program's exchange makes it.
Tensor Entry::exchange(const Parameter& parameter, Tensor gradient) {
  const llvm::SaveAndRestore inExchange(inExchange_, true);
  moveTo(parameter.name);
  trace_.path = "exchange." + parameter.name;
  gradient.isPerRank = true;
  const Value result = evaluator_.call(*exchange_, {gradient});
  const std::string what = fmt::format("the exchange's result for `{}`", parameter.name);
  const auto* total = result.getIf<Tensor>();
  if (total == nullptr || total->type != gradient.type)
    throw result.mustBe(what, gradient.type.text()).at(exchange_->syntax->name);
  if (total->isPerRank)
    throw Error("per-rank", "{} differs from rank to rank, so their weights would too", what)
        .at(exchange_->syntax->name)
        .help("make it from what `sum_over_ranks`, `sum_decoded` and `all_gather` give, and from "
              "draws that are `shared`");
  return *total;
}

void Entry::declareExchangeState() {
  for (const Parameter& parameter : parameters_)
    exchange(parameter, convert(graph_, 0.0, parameter.value.type));
  for (const auto& [state, value] : exchangeWrites_)
    program_.exchangeStates.push_back(state);
  trace_.path.clear();
}

/// Stages the exchange's result for this rank's `sum` of gradients, which `factor` makes a mean.
void Entry::stageExchanged(const Parameter& parameter, const std::string& name, const Tensor& sum,
                           const Tensor& factor) {
  const Tensor mean = stepTensor("rank_mean", {sum, factor});
  exchanged_.emplace_back(mean);
  stage(name, exchange(parameter, mean));
}

void Entry::stageExchangeState() {
  for (const auto& [state, value] : exchangeWrites_) {
    moveTo(state);
    stage(pendingName(state), value);
    if (value.isPerRank)
      exchanged_.emplace_back(value);
  }
  // A message may well leave out a NaN, so the ranks agree on them apart from it.
  const Value total = step("grand_total", {List(exchanged_)});
  stage(kPrivateTotal, graph_.allReduce(toScalar(total, DType::F64, kPrivateTotal)));
}

void Entry::loadExchangeState(Named<Tensor>& writes, std::vector<Value>& mustBeFinite) {
  mustBeFinite.emplace_back(graph_.load(kPrivateTotal));
  for (const std::string& state : program_.exchangeStates) {
    const Tensor value = graph_.load(pendingName(state));
    writes.insert({state, value});
    if (!graph_.find(state)->isPerRank)
      mustBeFinite.emplace_back(value);
  }
}

} // namespace tb::dsl
