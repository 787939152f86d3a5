#include "runtime/checkpoint/record.h"

#include "runtime/report/run_directory.h"
#include "runtime/support/error.h"

#include <nlohmann/json.hpp>

#include <limits>

namespace tb::runtime {
namespace {

int64_t wholeNumber(const Json& object, const char* key, int64_t least = 0,
                    int64_t most = kMaxCount) {
  const Json& value = object.at(key);
  if (!value.is_number_integer() || value.get<int64_t>() < least || value.get<int64_t>() > most)
    throw Error("`{}` is not a whole number from {} to {}", key, least, most);
  return value.get<int64_t>();
}

std::optional<std::string> optionalText(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(object.at(key).get<std::string>()) : std::nullopt;
}

Json toJson(const Launch& launch) {
  Json json = {{"model", launch.model},      {"artifact", launch.artifact},
               {"target", launch.target},    {"ranks", launch.ranks},
               {"seed", launch.seed},        {"global_batch", launch.globalBatch},
               {"data", launch.data},        {"epoch_samples", launch.epochSamples},
               {"settings", launch.settings}};
  if (launch.evalData)
    json["eval_data"] = *launch.evalData;
  return json;
}

Json toJson(const Best& best) {
  Json json = {{"criterion", best.criterion}, {"value", best.value}, {"step", best.step}};
  if (best.data)
    json["data"] = *best.data;
  return json;
}

Launch parseLaunch(const Json& json) {
  return {.model = json.at("model"),
          .artifact = json.at("artifact"),
          .target = json.at("target"),
          .ranks = static_cast<int>(wholeNumber(json, "ranks", 1, std::numeric_limits<int>::max())),
          .seed = wholeNumber(json, "seed", 0, std::numeric_limits<int64_t>::max()),
          .globalBatch = wholeNumber(json, "global_batch", 1),
          .data = json.at("data"),
          .epochSamples = wholeNumber(json, "epoch_samples", 1),
          .evalData = optionalText(json, "eval_data"),
          .settings = json.at("settings")};
}

Json toJson(const Counters& counters) {
  return {{"steps", counters.steps},
          {"skipped_steps", counters.skippedSteps},
          {"skipped_in_a_row", counters.skippedInARow},
          {"samples", counters.samples},
          {"epoch", counters.position.epoch},
          {"offset", counters.position.offset},
          {"loss", counters.loss ? Json(*counters.loss) : Json()},
          {"samples_per_sec", counters.samplesPerSecond},
          {"bytes_sent_per_step", counters.bytesSentPerStep}};
}

Counters parseCounters(const Json& json, int64_t epochSamples) {
  const auto number = [&](const char* key) {
    return json.at(key).is_null() ? std::nullopt : std::optional(json.at(key).get<double>());
  };
  return {.steps = wholeNumber(json, "steps"),
          .skippedSteps = wholeNumber(json, "skipped_steps"),
          .skippedInARow = wholeNumber(json, "skipped_in_a_row"),
          .samples = wholeNumber(json, "samples"),
          .position = {wholeNumber(json, "epoch", 0, kMaxCount / epochSamples),
                       wholeNumber(json, "offset", 0, epochSamples - 1)},
          .loss = number("loss"),
          .samplesPerSecond = number("samples_per_sec").value_or(0),
          .bytesSentPerStep = static_cast<uint64_t>(wholeNumber(json, "bytes_sent_per_step"))};
}

} // namespace

std::string formatRecord(const CheckpointRecord& record) {
  Json json = {{"launch", toJson(record.launch)},
               {"counters", toJson(record.counters)},
               {"metrics", record.metrics},
               {"plans", record.plans},
               {"bad_samples", record.badSamples}};
  if (record.best)
    json["best"] = toJson(*record.best);
  return toText(json);
}

CheckpointRecord parseRecord(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    CheckpointRecord record{.launch = parseLaunch(json.at("launch")),
                            .metrics = json.at("metrics"),
                            .plans = json.at("plans"),
                            .badSamples = json.at("bad_samples")};
    record.counters = parseCounters(json.at("counters"), record.launch.epochSamples);
    if (record.counters.steps > 0 && !Json::parse(record.metrics).is_object())
      throw Error("`metrics` is not an object");
    if (const auto best = json.find("best"); best != json.end())
      record.best = {best->at("criterion"), best->at("value"), wholeNumber(*best, "step"),
                     optionalText(*best, "data")};
    return record;
  } catch (const Json::exception& error) {
    throw Error("{}", error.what());
  }
}

} // namespace tb::runtime
