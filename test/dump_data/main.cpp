// Runs the loader alone on one thread, for the tests that compare it with Pillow and torchvision.
//
//   dump_data DATA SPEC OUT.safetensors    writes one epoch, with a tensor for each input
//   dump_data DATA SPEC                    measures samples a second
//
// SPEC is JSON: {"purpose": "train" | "eval" | "predict", "inputs": [{"name", "type", "shape",
// "limit"}, ...], "stages": [[NAME, {ARGUMENT: VALUE, ...}], ...]}.

#include "runtime/data/loader.h"
#include "runtime/support/error.h"
#include "runtime/support/safetensors.h"

#include <nlohmann/json.hpp>

#include <cstdio>
#include <ctime>

using namespace tb::runtime;
using Json = nlohmann::json;

namespace {

constexpr double kMeasuredSeconds = 3;

Stage parseStage(const Json& json) {
  Stage stage{json.at(0)};
  for (const auto& [name, value] : json.at(1).items()) {
    if (value.is_string())
      stage.texts[name] = value;
    else if (value.is_array())
      value.get_to(stage.numbers[name]);
    else
      stage.numbers[name].push_back(value);
  }
  return stage;
}

DataSpec parseSpec(const Json& json) {
  const std::map<std::string, Purpose> purposes = {
      {"train", Purpose::Train}, {"eval", Purpose::Evaluate}, {"predict", Purpose::Predict}};
  DataSpec spec{purposes.at(json.at("purpose")), 1};
  for (const Json& input : json.at("inputs"))
    spec.inputs.push_back({input.at("name"),
                           parseElementType(input.at("type").get<std::string>()).value(),
                           input.at("shape"), input.value("limit", 0)});
  for (const Json& stage : json.at("stages"))
    spec.stages.push_back(parseStage(stage));
  return spec;
}

void dump(const Dataset& dataset, DataSpec spec, const std::filesystem::path& path) {
  spec.batch = dataset.size();
  Loader loader(dataset, spec, {.threads = 0, .steps = 1});
  const Batch& batch = *loader.next();
  NamedTensors tensors;
  for (size_t i = 0; i < spec.inputs.size(); ++i) {
    std::vector<int64_t> shape = spec.inputs[i].shape;
    shape.insert(shape.begin(), spec.batch);
    tensors[spec.inputs[i].name] = {spec.inputs[i].type, shape, batch.inputs[i]};
  }
  Json names = Json::array();
  for (const int64_t sample : batch.samples)
    names.push_back(dataset.sampleName(sample));
  writeSafetensors(path, tensors, {{"names", names.dump()}});
}

/// Counts processor time, so that other work on the machine matters less.
void measure(const Dataset& dataset, DataSpec spec) {
  spec.batch = 32;
  const std::clock_t start = std::clock();
  double seconds = 0;
  double samples = 0;
  for (uint64_t seed = 0; seconds < kMeasuredSeconds; ++seed) {
    const int64_t steps = stepsPerEpoch(dataset.size(), spec.batch, 1);
    Loader loader(dataset, spec, {.seed = seed, .threads = 0, .steps = steps});
    while (const Batch* batch = loader.next())
      samples += static_cast<double>(batch->samples.size());
    seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  }
  fmt::print("{:.0f} samples/s\n", samples / seconds);
}

} // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4)
    throw Error("usage: dump_data DATA SPEC [OUT.safetensors]");
  const DataSpec spec = parseSpec(Json::parse(argv[2]));
  const std::unique_ptr<Dataset> dataset = openDataset(argv[1], indexDataset(argv[1], spec), spec);
  fmt::print("{}\n", dataset->description());
  if (argc == 4)
    dump(*dataset, spec, argv[3]);
  else
    measure(*dataset, spec);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
