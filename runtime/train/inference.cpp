#include "runtime/train/inference.h"

#include "runtime/device/element_type.h"
#include "runtime/report/progress.h"
#include "runtime/support/error.h"
#include "runtime/support/files.h"
#include "runtime/train/averages.h"
#include "runtime/train/feeder.h"
#include "runtime/train/preemption.h"
#include "runtime/train/throughput.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstring>
#include <functional>

namespace tb::runtime {
namespace {

/// Leaves a pass that all ranks have agreed to give up.
struct Stopped : Error {
  Stopped() : Error("the run was asked to stop") {}
};

/// Runs the `entries` on each batch of `split`, and then `collect` with the real samples of all
/// ranks.
Pass runPass(const Session& session, const Split& split,
             const std::vector<std::string_view>& entries,
             const std::function<void(int64_t samples)>& collect) {
  Pass pass{.steps = session.stepsPerEpoch(split)};
  Feeder feeder(session, split, session.loaderOptions(pass.steps));
  Progress progress(session.log);
  Throughput throughput;
  for (int64_t step = 0; step < pass.steps; ++step) {
    if (anyRankMustStop(session.communicator))
      throw Stopped();
    const Stopwatch stopwatch;
    const int64_t samples = session.samplesInStep(split, step);
    const int64_t skipsBefore = session.badSamples.skips();
    feeder.feed();
    session.setContext("run.micro_batch", step);
    for (const std::string_view entry : entries)
      session.device.run(entry);
    feeder.lookAhead();
    collect(samples);
    throughput.addStep(samples, stopwatch.seconds());
    pass.samples += samples - (session.badSamples.skips() - skipsBefore);
    progress.show(
        {.position = fmt::format("{} {}/{}", entries.front(), pass.samples, split.dataset->size()),
         .fraction = static_cast<double>(step + 1) / static_cast<double>(pass.steps),
         .samplesPerSecond = throughput.samplesPerSecond()},
        progress.lineIsDue());
  }
  pass.samplesPerSecond = throughput.samplesPerSecond();
  return pass;
}

/// Outside training there are only the weights that were loaded.
std::vector<std::string_view> evaluationEntries(const Session& session) {
  if (session.options.mode == Mode::Train && keepsAverages(session.artifact))
    return {"eval", "eval_ema"};
  return {"eval"};
}

struct Metric {
  std::string name;
  Variable sum;
  Variable weight;
  /// Whether `sum` is of logarithms, as for a perplexity.
  bool isGeometric;
};

std::vector<Metric> metricsOf(const Session& session) {
  std::vector<Metric> metrics;
  for (const std::string_view entry : evaluationEntries(session))
    for (const NamedOutput& weight : session.outputs(fmt::format("{}.", entry), ".weight")) {
      const std::string stem = fmt::format("{}.{}.", entry, weight.name);
      const bool isGeometric = session.artifact.findVariable(stem + "log_sum") != nullptr;
      metrics.push_back({entry == "eval" ? weight.name : "ema_" + weight.name,
                         session.artifact.variable(stem + (isGeometric ? "log_sum" : "sum")),
                         weight.variable, isGeometric});
    }
  return metrics;
}

/// Appends a tensor as nested JSON arrays, and moves `next` past its elements. The JSON library
/// would print an f32 with the digits of an f64.
template <typename T>
void appendTensor(std::string& text, std::span<const int64_t> shape, const std::byte*& next) {
  if (shape.empty()) {
    T value{};
    std::memcpy(&value, next, sizeof value);
    next += sizeof value;
    if constexpr (std::is_same_v<T, uint8_t>)
      text += fmt::to_string(value != 0);
    else
      text += std::isfinite(value) ? fmt::to_string(value) : "null";
    return;
  }
  text += '[';
  for (int64_t i = 0; i < shape.front(); ++i) {
    if (i > 0)
      text += ',';
    appendTensor<T>(text, shape.subspan(1), next);
  }
  text += ']';
}

/// Appends the next sample's part of `output` as a member of a JSON object.
void appendOutput(std::string& text, const NamedOutput& output, const std::byte*& next) {
  text += fmt::format(",{}:", toText(output.name));
  withElementType(output.variable.dtype, [&]<typename T>() {
    appendTensor<T>(text, std::span(output.variable.shape).subspan(1), next);
  });
}

} // namespace

Json Pass::toJson() const {
  Json json = {{"samples", samples}};
  for (const auto& [name, value] : metrics)
    json[name] = value;
  return json;
}

std::string Pass::toText() const {
  std::string text;
  for (const auto& [name, value] : metrics)
    text += std::isnan(value) ? name + " undefined  " : fmt::format("{} {:#.4g}  ", name, value);
  return text + fmt::format("on {} samples", samples);
}

std::vector<std::string> metricNames(const Session& session) {
  std::vector<std::string> names;
  for (const Metric& metric : metricsOf(session))
    names.push_back(metric.name);
  return names;
}

std::optional<Pass> evaluateUnlessStopped(const Session& session, const Split& split) {
  try {
    return evaluate(session, split);
  } catch (const Stopped&) {
    return std::nullopt;
  }
}

Pass evaluate(const Session& session, const Split& split) {
  struct Ratio {
    double sum = 0;
    double weight = 0;
  };
  const std::vector<Metric> metrics = metricsOf(session);

  std::vector<Ratio> mine(metrics.size());
  Pass pass = runPass(session, split, evaluationEntries(session), [&](int64_t /*samples*/) {
    for (size_t i = 0; i < metrics.size(); ++i) {
      mine[i].sum += readScalar<double>(session.device, metrics[i].sum);
      mine[i].weight += readScalar<double>(session.device, metrics[i].weight);
    }
  });

  const std::vector<Ratio> all = gatherAll(session.communicator, mine);
  for (size_t i = 0; i < metrics.size(); ++i) {
    Ratio total;
    for (size_t at = i; at < all.size(); at += metrics.size()) {
      total.sum += all[at].sum;
      total.weight += all[at].weight;
    }
    const double mean = total.sum / total.weight;
    pass.metrics.emplace_back(metrics[i].name, metrics[i].isGeometric ? std::exp(mean) : mean);
  }
  return pass;
}

Pass predict(const Session& session, const Split& split, const RunDirectory* directory) {
  const std::vector<NamedOutput> outputs = session.outputs("predict.");
  for (const NamedOutput& output : outputs)
    if (output.variable.shape.empty() || output.variable.shape.front() != split.spec.batch)
      throw Error("the prediction `{}` is {}, but its axis 0 must be the batch", output.name,
                  output.variable.type());
  std::optional<AtomicFile> file;
  if (directory != nullptr)
    file.emplace(directory->predictionsPath());

  // The ranks' batches, side by side, are the next samples in order, and then the padding.
  int64_t sample = 0;
  Pass pass = runPass(session, split, {"predict"}, [&](int64_t samples) {
    std::vector<std::vector<std::byte>> values;
    std::vector<const std::byte*> next;
    for (const NamedOutput& output : outputs) {
      values.push_back(gatherAll(session.communicator, readBytes(session.device, output.variable)));
      next.push_back(values.back().data());
    }
    for (int64_t row = 0; file && row < samples; ++row, ++sample) {
      std::string line = R"({"sample":)" + toText(split.dataset->sampleName(sample));
      for (size_t i = 0; i < outputs.size(); ++i)
        appendOutput(line, outputs[i], next[i]);
      if (!session.badSamples.contains(split, sample))
        file->write(line + "}\n");
    }
  });
  if (file)
    file->commit();
  return pass;
}

} // namespace tb::runtime
