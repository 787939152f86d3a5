// Describes an artifact. The facts are gathered once, as JSON, and the text is written from that.

#include "runtime/artifact/artifact.h"
#include "runtime/artifact/turns.h"
#include "runtime/report/format.h"
#include "tools/tbc/commands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tb::tbc {
namespace {

using Json = nlohmann::ordered_json;
using runtime::Artifact;
using runtime::Variable;
using schema::Role;
using Row = std::vector<std::string>;

std::string textOf(const flatbuffers::String* text) { return text ? text->str() : ""; }

uint64_t trainableElements(const Variable& variable) {
  return variable.role == Role::Param && !variable.frozen ? variable.elements() : 0;
}

/// A layer is the weights whose paths agree up to the last dot.
Json describeLayers(const Artifact& artifact) {
  Json layers = Json::object();
  for (const Variable& variable : artifact.variables()) {
    if (!variable.isWeight())
      continue;
    const size_t dot = variable.name.rfind('.');
    Json& layer = layers[variable.name.substr(0, dot)];
    if (layer.is_null())
      layer = {{"parameters", 0}, {"tensors", Json::object()}};
    layer["parameters"] = layer["parameters"].get<uint64_t>() + trainableElements(variable);
    layer["tensors"][variable.name.substr(dot + 1)] = variable.type();
  }
  return layers;
}

Json describeInputs(const Artifact& artifact) {
  Json inputs = Json::object();
  for (const Variable& input : artifact.variables(Role::Input))
    inputs[input.name] = input.type();
  return inputs;
}

Json describeConstants(const Artifact& artifact) {
  Json constants = Json::object();
  for (const schema::Constant* constant : *artifact.program().constants())
    constants[constant->name()->str()] = {{"value", constant->value()->str()},
                                          {"help", textOf(constant->help())}};
  return constants;
}

Json typedValue(double value, schema::DType type) {
  if (type == schema::DType::Bool)
    return value != 0;
  return type == schema::DType::I64 ? Json(static_cast<int64_t>(value)) : Json(value);
}

Json describeSettings(const Artifact& artifact) {
  Json settings = Json::object();
  for (const schema::Setting* setting : *artifact.program().settings()) {
    const Variable& variable = artifact.variable(setting->name()->string_view());
    Json values = Json::array();
    for (const double value : *setting->defaults())
      values.push_back(typedValue(value, variable.dtype));
    settings[variable.name] = {{"value", variable.shape.empty() ? values[0] : values},
                               {"help", textOf(setting->help())}};
  }
  return settings;
}

/// The parts add up to the arena. `other` is settings, results, literals and padding.
Json describeMemory(const Artifact& artifact, const schema::Target& target) {
  auto bytesOf = [&](Role role) {
    uint64_t bytes = 0;
    for (const Variable& variable : artifact.variables(role))
      bytes += variable.bytes();
    return bytes;
  };
  Json memory = {{"weights", bytesOf(Role::Param) + bytesOf(Role::State)},
                 {"optimizer_state", bytesOf(Role::Optimizer)},
                 {"gradients", bytesOf(Role::Staged)},
                 {"inputs", bytesOf(Role::Input)},
                 {"activations", target.temporaries()->bytes()},
                 {"workspace", target.workspace()->bytes()}};
  uint64_t rest = target.arena_bytes();
  for (const Json& bytes : memory)
    rest -= std::min(rest, bytes.get<uint64_t>());
  memory["other"] = rest;
  return memory;
}

/// What `gradient` and `update` do together. A kernel moves each of its operands and results once.
Json describeStep(const schema::Target& target) {
  uint64_t launches = 0;
  uint64_t calls = 0;
  uint64_t generatedBytes = 0;
  uint64_t libraryBytes = 0;
  uint64_t flops = 0;
  for (const char* name : {"gradient", "update"}) {
    const schema::Entry* entry = runtime::findEntry(target, name);
    if (entry == nullptr)
      continue;
    for (const runtime::Turn& turn : runtime::turnsOf(*entry)) {
      const schema::Launch* launch = turn.step->action_as_Launch();
      if (launch == nullptr)
        continue;
      const schema::Kernel& kernel = *target.kernels()->Get(launch->kernel());
      const bool isCall = kernel.call() != nullptr;
      ++(isCall ? calls : launches);
      flops += kernel.flops();
      for (const schema::Span* argument : *launch->arguments())
        (isCall ? libraryBytes : generatedBytes) += argument->bytes();
    }
  }
  return {{"launches", launches},
          {"bytes_moved", generatedBytes},
          {"library_calls", calls},
          {"library_bytes_moved", libraryBytes},
          {"flops", flops}};
}

Json describeTarget(const Artifact& artifact, const schema::Target& target) {
  Json features = Json::array();
  for (const flatbuffers::String* feature : *target.features())
    features.push_back(feature->str());
  Json launches = Json::object();
  for (const schema::Entry* entry : *target.entries())
    launches[entry->name()->str()] =
        std::ranges::count_if(runtime::turnsOf(*entry), [](const runtime::Turn& turn) {
          return turn.step->action_as_Launch() != nullptr;
        });
  return {{"features", features},
          {"kernels", target.kernels()->size()},
          {"launches", launches},
          {"step", describeStep(target)},
          {"code_bytes", target.code()->size() + flatbuffers::VectorLength(target.cubin())},
          {"memory_bytes", target.arena_bytes()},
          {"memory", describeMemory(artifact, target)},
          {"scratch_bytes_per_thread", target.scratch_bytes()}};
}

Json describe(const Artifact& artifact) {
  const schema::Program& program = artifact.program();
  uint64_t parameters = 0;
  for (const Variable& variable : artifact.variables())
    parameters += trainableElements(variable);
  Json names = Json::array();
  Json details = Json::object();
  uint64_t memoryBytes = 0;
  for (const schema::Target* target : *program.targets()) {
    names.push_back(target->name()->str());
    details[target->name()->str()] = describeTarget(artifact, *target);
    memoryBytes = std::max(memoryBytes, target->arena_bytes());
  }
  return {{"name", program.name()->str()},
          {"compiler_version", program.compiler_version()->str()},
          {"batch", program.batch()},
          {"precision", runtime::typeName(program.precision())},
          {"parameters", parameters},
          {"memory_bytes", memoryBytes},
          {"kernels", program.targets()->Get(0)->kernels()->size()},
          {"targets", names},
          {"inputs", describeInputs(artifact)},
          {"layers", describeLayers(artifact)},
          {"constants", describeConstants(artifact)},
          {"settings", describeSettings(artifact)},
          {"by_target", details}};
}

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string withCommas(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3)
    text.insert(end - 3, ",");
  return text;
}

/// `alignments` has a `<` or a `>` for each column.
void printTable(std::string_view title, const std::vector<Row>& rows, std::string_view alignments) {
  if (rows.empty())
    return;
  std::vector<size_t> widths(alignments.size());
  for (const Row& row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  fmt::print("\n{}\n", title);
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (alignments[column] == '<' ? row[column] + padding : padding + row[column]);
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void printInputs(const Json& inputs) {
  std::vector<Row> rows;
  for (const auto& [name, type] : inputs.items())
    rows.push_back({name, plain(type)});
  printTable("Inputs", rows, "<<");
}

void printLayers(const Json& layers) {
  std::vector<Row> rows;
  for (const auto& [name, layer] : layers.items()) {
    std::vector<std::string> tensors;
    for (const auto& [tensor, type] : layer["tensors"].items())
      tensors.push_back(tensor + " " + plain(type));
    rows.push_back(
        {name, withCommas(layer["parameters"]), fmt::format("{}", fmt::join(tensors, ", "))});
  }
  printTable("Layers, with their trainable parameters", rows, "<><");
}

void printValues(std::string_view title, const Json& values) {
  std::vector<Row> rows;
  for (const auto& [name, entry] : values.items())
    rows.push_back({name, plain(entry["value"]), plain(entry["help"])});
  printTable(title, rows, "<<<");
}

void printTargets(const Json& targets) {
  std::vector<Row> rows;
  auto addRow = [&](std::string label, const auto& cell) {
    std::ranges::replace(label, '_', ' ');
    Row& row = rows.emplace_back(Row{label});
    for (const auto& [name, target] : targets.items())
      row.push_back(cell(name, target));
  };
  auto addBytes = [&](const std::string& label, const std::string& pointer) {
    addRow(label, [&](const std::string&, const Json& target) {
      return runtime::formatBytes(target[Json::json_pointer(pointer)].get<uint64_t>());
    });
  };
  auto addCount = [&](const std::string& label, const std::string& pointer) {
    addRow(label, [&](const std::string&, const Json& target) {
      return plain(target[Json::json_pointer(pointer)]);
    });
  };
  addRow("", [](const std::string& name, const Json&) { return name; });
  addCount("kernels", "/kernels");
  addBytes("code", "/code_bytes");
  addCount("launches in a step", "/step/launches");
  addBytes("  bytes that they move", "/step/bytes_moved");
  addCount("library calls in a step", "/step/library_calls");
  addBytes("  bytes that they move", "/step/library_bytes_moved");
  addBytes("memory of one rank", "/memory_bytes");
  for (const auto& part : targets.front()["memory"].items())
    addBytes("  " + part.key(), "/memory/" + part.key());
  addBytes("scratch of each thread", "/scratch_bytes_per_thread");
  printTable("Targets", rows, "<" + std::string(targets.size(), '>'));
}

void printText(const Json& facts) {
  fmt::print("{}: {} trainable parameters, batch {}, {}, compiled by tbc {}\n",
             plain(facts["name"]), withCommas(facts["parameters"]), plain(facts["batch"]),
             plain(facts["precision"]), plain(facts["compiler_version"]));
  printInputs(facts["inputs"]);
  printLayers(facts["layers"]);
  printValues("Constants (tbc compile -D NAME=VALUE)", facts["constants"]);
  printValues("Settings (tbrun --NAME VALUE)", facts["settings"]);
  printTargets(facts["by_target"]);
}

} // namespace

void runInspect(const InspectArguments& arguments) {
  const Json facts = describe(Artifact::load(arguments.path));
  if (arguments.json)
    fmt::print("{}\n", facts.dump(2, ' ', false, Json::error_handler_t::replace));
  else
    printText(facts);
}

} // namespace tb::tbc
