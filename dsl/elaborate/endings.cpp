// What each entry point does once the `train` block has run. The arithmetic is in std/step.tb, and
// the names that the runtime reads are in the artifact's schema.

#include "dsl/elaborate/builtins.h"
#include "dsl/elaborate/convert.h"
#include "dsl/elaborate/entry.h"
#include "dsl/elaborate/subscripts.h"

#include "llvm/Support/SaveAndRestore.h"

#include <limits>

namespace tb::dsl {
namespace {

using Role = Variable::Role;

// Sums over all ranks, which `gradient` leaves for `update`.
constexpr const char* kLossSum = "staged.loss.sum";
constexpr const char* kLossWeight = "staged.loss.weight";
constexpr const char* kSamples = "staged.samples";
std::string gradientName(const std::string& parameter) { return "grad." + parameter; }
std::string pendingName(const std::string& state) { return "pending." + state; }

// The state of the loss scale.
constexpr const char* kScale = "loss_scale.value";
constexpr const char* kGoodUpdates = "loss_scale.good_updates";

} // namespace

/// Gives the next ops the location of a variable's declaration.
void Entry::moveTo(const std::string& variable) {
  trace_.here = {graph_.find(variable)->origin};
  trace_.path = variable;
}

void Entry::setFrozenAside() {
  std::vector<std::string> names;
  names.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_)
    names.push_back(parameter.name);
  for (const auto& [pattern, span] : frozenPatterns_) {
    const auto matches = [&](const std::string& name) { return matchesPattern(name, pattern); };
    if (llvm::none_of(names, matches))
      throw Error("unknown-name", "no parameter has a path like \"{}\"", pattern)
          .at(span)
          .help("a pattern covers the whole path, and `*` stands for any text: \"layer1.*\"")
          .suggest(pattern, names);
    const auto isFrozen = [&](const Parameter& parameter) { return matches(parameter.name); };
    llvm::copy_if(parameters_, std::back_inserter(frozen_), isFrozen);
    std::erase_if(parameters_, isFrozen);
  }
  for (const Parameter& parameter : frozen_)
    graph_.freeze(parameter.name);
  if (parameters_.empty())
    throw Error("incomplete", "there is nothing to train: {}",
                names.empty() ? "the model has no `param`" : "every parameter is frozen");
}

/// Returns the new value of each parameter.
std::vector<Tensor> Entry::optimize() {
  const llvm::SaveAndRestore inOptimizer(inOptimizer_, true);
  const ast::Expr& source = *objective_->statement->optimizer;
  const Value optimizer = evaluator_.evaluate(source, objective_->scope);
  std::vector<Tensor> updated;
  for (const Parameter& parameter : parameters_) {
    trace_.here = {source.span};
    trace_.path = parameter.name;
    const Value result = evaluator_.call(optimizer.asFunction("an optimizer"),
                                         {parameter.value, *parameter.gradient});
    const std::string what = fmt::format("the optimizer's result for `{}`", parameter.name);
    const auto* tensor = result.getIf<Tensor>();
    if (tensor == nullptr || tensor->type != parameter.value.type)
      throw result.mustBe(what, parameter.value.type.text());
    if (tensor->isPerRank)
      throw Error("per-rank", "{} depends on the batch or on the rank", what)
          .help("an optimizer may use gradients, parameters, state, settings and the step");
    updated.push_back(*tensor);
  }
  trace_.path.clear();
  return updated;
}

Value Entry::loadScale() {
  return Record({"value", "good"}, {graph_.load(kScale), graph_.load(kGoodUpdates)});
}

void Entry::storeScale(const Value& scale) {
  graph_.store(kScale, selectField(scale, "value").asTensor(kScale));
  graph_.store(kGoodUpdates, selectField(scale, "good").asTensor(kGoodUpdates));
}

/// Returns this rank's gradient of the loss's sum for each parameter, with no scale left in it.
std::vector<Tensor> Entry::differentiateLoss() {
  const Ratio& loss = objective_->loss;
  std::vector<Tensor> values;
  values.reserve(parameters_.size());
  for (const Parameter& parameter : parameters_)
    values.push_back(parameter.value);
  if (program_.scaling == nullptr)
    return graph_.gradient(loss.sum, values);

  const Tensor factor = stepTensor("scale_factor", {graph_.load(kScale), loss.weight});
  std::vector<Tensor> gradients = graph_.gradient(loss.sum, values, factor);
  for (auto [parameter, gradient] : llvm::zip_equal(parameters_, gradients)) {
    moveTo(parameter.name);
    gradient = stepTensor("unscale", {gradient, factor});
  }
  return gradients;
}

void Entry::endInitOptimizer() {
  if (program_.scaling != nullptr) {
    graph_.declare({Role::Optimizer, kScale, {DType::F64}});
    graph_.declare({Role::Optimizer, kGoodUpdates, {DType::I64}});
    storeScale(step("first_scale", {}));
  }
  // The optimizer runs only to declare its state.
  for (Parameter& parameter : parameters_)
    parameter.gradient = convert(graph_, 0.0, parameter.value.type);
  optimize();
}

void Entry::endGradient() {
  const Site site = trace_.here;
  const auto stage = [&](const std::string& name, const Tensor& value) {
    output(Role::Staged, name, graph_.allReduce(value));
  };
  const Ratio& loss = objective_->loss;
  stage(kLossSum, toScalar(loss.sum, DType::F64, "the loss"));
  stage(kLossWeight, loss.weight);
  if (!modelWrites_.empty())
    stage(kSamples, stepTensor("samples", {}));
  for (const auto& [state, value] : modelWrites_) {
    moveTo(state);
    stage(pendingName(state), stepTensor("share", {value}));
  }

  trace_.here = site;
  trace_.path.clear();
  const std::vector<Tensor> gradients = differentiateLoss();
  // The last layer's gradient is ready first.
  for (size_t i = parameters_.size(); i-- > 0;) {
    moveTo(parameters_[i].name);
    stage(gradientName(parameters_[i].name), gradients[i]);
  }
  trace_.path.clear();
}

void Entry::endUpdate() {
  const Tensor lossSum = graph_.load(kLossSum);
  const Tensor weight = graph_.load(kLossWeight);
  const Tensor loss = stepTensor("divide", {lossSum, weight});
  std::vector<Value> staged = {lossSum};
  for (Parameter& parameter : parameters_) {
    staged.emplace_back(graph_.load(gradientName(parameter.name)));
    parameter.gradient = stepTensor("divide", {staged.back(), weight});
  }
  Named<Tensor> writes;
  for (const auto& [state, value] : modelWrites_) {
    staged.emplace_back(graph_.load(pendingName(state)));
    writes.insert({state, stepTensor("merge", {staged.back(), graph_.load(kSamples), value})});
  }
  const Tensor applied = stepTensor("all_finite", {List(std::move(staged))});
  output(Role::Output, "train.applied", applied);
  output(Role::Output, "log.loss", loss);
  if (program_.scaling != nullptr) {
    const Value scale = step("next_scale", {loadScale(), applied, loss});
    storeScale(scale);
    output(Role::Output, "train.rescaled", selectField(scale, "lowered").asTensor("lowered"));
    output(Role::Output, "log.loss_scale", graph_.load(kScale));
  }

  const std::vector<Tensor> updated = optimize();
  report("lr", std::numeric_limits<double>::quiet_NaN());
  for (const auto& [name, value] : reports_)
    output(Role::Output, "log." + name, value);

  for (const auto& [parameter, value] : llvm::zip_equal(parameters_, updated))
    writes.insert({parameter.name, value});
  for (const auto& write : optimizerWrites_)
    writes.insert(write);
  for (const auto& [name, value] : writes) {
    moveTo(name);
    graph_.store(name, stepTensor("commit", {applied, value, graph_.load(name)}));
  }
  trace_.path.clear();
}

void Entry::endEval() {
  for (const auto& [name, ratio] : metrics_) {
    output(Role::Output, fmt::format("eval.{}.sum", name), toScalar(ratio.sum, DType::F64, name));
    output(Role::Output, fmt::format("eval.{}.weight", name), ratio.weight);
  }
}

void Entry::endPredict() {
  for (const auto& [name, value] : predictions_)
    output(Role::Output, "predict." + name, value);
}

} // namespace tb::dsl
