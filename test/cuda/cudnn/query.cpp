// What cudnnBackendGetAttribute answers. Its oddities are those of the real cuDNN 9.19.

#include "test/cuda/cudnn/descriptor.h"

#include <utility>

namespace tb::stand_in {
namespace {

/// Checks the query, and returns how many of the `available` values it gets. A query with no room
/// is told of none.
int64_t grant(const Query& query, cudnnBackendAttributeType_t type, int64_t available) {
  require(query.type == type, "attribute ", query.name, " is asked for with the wrong type");
  require(query.capacity == 0 || (query.capacity > 0 && query.values), "there is no room");
  int64_t count = std::min(query.capacity, available);
  if (query.count)
    *query.count = count;
  return count;
}

template <typename T>
void giveValues(const Query& query, cudnnBackendAttributeType_t type,
                const std::vector<T>& values) {
  std::copy_n(values.begin(), grant(query, type, values.size()), static_cast<T*>(query.values));
}

/// Fills in and finalizes descriptors that the caller has created.
void giveDescriptors(const Query& query, std::vector<Descriptor> results) {
  int64_t count = grant(query, CUDNN_TYPE_BACKEND_DESCRIPTOR, results.size());
  for (int64_t index = 0; index < count; ++index) {
    Descriptor& target = *Handles<Descriptor>::get(static_cast<void**>(query.values)[index]);
    require(target.type == results[index].type && !target.isFinal,
            "results must go into new descriptors of their own type");
    target = std::move(results[index]);
    target.isFinal = true;
  }
}

void giveSuggestions(Descriptor& heuristics, const Query& query) {
  std::vector<Descriptor> configs;
  if (query.capacity > 0 && !std::exchange(heuristics.gaveResults, true)) {
    auto mode = heuristics.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
    for (const EngineConfig& config : suggestEngines(*heuristics.convolution, mode))
      configs.push_back({.type = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                         .convolution = heuristics.convolution,
                         .config = config});
  }
  giveDescriptors(query, std::move(configs));
  if (query.capacity == 0 && query.count)
    *query.count = engineConfigCount();
}

Descriptor knobChoice(const EngineConfig& config) {
  Descriptor knob{CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR};
  knob.set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1, &EngineConfig::kKnob);
  knob.set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1, &config.knobValue);
  return knob;
}

} // namespace

void answer(Descriptor& descriptor, const Query& query) {
  require(descriptor.isFinal, "an attribute is read from a descriptor that is not finalized");
  auto asks = [&](cudnnBackendDescriptorType_t type, Descriptor::Name name) {
    return descriptor.type == type && query.name == name;
  };
  const std::optional<Convolution>& conv = descriptor.convolution;
  const std::optional<EngineConfig>& config = descriptor.config;

  if (asks(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_RESULTS))
    return giveSuggestions(descriptor, query);
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_ENGINE))
    return giveDescriptors(
        query, {{.type = CUDNN_BACKEND_ENGINE_DESCRIPTOR, .convolution = conv, .config = config}});
  if (asks(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES))
    return giveDescriptors(query, {knobChoice(*config)});
  if (asks(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE))
    return giveValues(query, CUDNN_TYPE_KNOB_TYPE,
                      descriptor.values<cudnnBackendKnobType_t>(query.name));
  if (asks(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE))
    return giveValues(query, CUDNN_TYPE_INT64, descriptor.values<int64_t>(query.name));
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_GLOBAL_INDEX))
    return giveValues<int64_t>(query, CUDNN_TYPE_INT64, {config->index});
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE))
    return giveValues(query, CUDNN_TYPE_NUMERICAL_NOTE, config->notes(*conv));
  if (asks(CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE))
    return giveValues<cudnnBackendBehaviorNote_t>(query, CUDNN_TYPE_BEHAVIOR_NOTE, {});
  if (asks(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE))
    return giveValues<int64_t>(query, CUDNN_TYPE_INT64,
                               {static_cast<int64_t>(config->workspaceBytes(*conv))});
  breach(CUDA_ERROR_INVALID_VALUE, "reading attribute ", query.name, " of descriptor type ",
         descriptor.type, " is wrong or not modelled");
}

} // namespace tb::stand_in
