#include "test/cuda/cudnn/descriptor.h"

namespace tb::stand_in {
namespace {

/// An attribute that callers may set.
struct Rule {
  cudnnBackendDescriptorType_t owner;
  Descriptor::Name name;
  const char* spelling;
  cudnnBackendAttributeType_t type;
  /// The number of values, or kAny.
  int64_t count;
  std::optional<cudnnBackendDescriptorType_t> childType;
};
constexpr int64_t kAny = -1;

#define TB_VALUE(owner, name, type, count)                                                         \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR, CUDNN_ATTR_##name, #name, CUDNN_TYPE_##type, count}
#define TB_CHILD(owner, name, child, count)                                                        \
  {CUDNN_BACKEND_##owner##_DESCRIPTOR,                                                             \
   CUDNN_ATTR_##name,                                                                              \
   #name,                                                                                          \
   CUDNN_TYPE_BACKEND_DESCRIPTOR,                                                                  \
   count,                                                                                          \
   CUDNN_BACKEND_##child##_DESCRIPTOR}
#define TB_OPERATION(owner, prefix, x, w, y)                                                       \
  TB_VALUE(owner, prefix##_ALPHA, FLOAT, 1), TB_VALUE(owner, prefix##_BETA, FLOAT, 1),             \
      TB_CHILD(owner, prefix##_CONV_DESC, CONVOLUTION, 1),                                         \
      TB_CHILD(owner, prefix##_##x, TENSOR, 1), TB_CHILD(owner, prefix##_##w, TENSOR, 1),          \
      TB_CHILD(owner, prefix##_##y, TENSOR, 1)

constexpr Rule kRules[] = {
    TB_VALUE(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, 1),
    TB_VALUE(TENSOR, TENSOR_DATA_TYPE, DATA_TYPE, 1),
    TB_VALUE(TENSOR, TENSOR_DIMENSIONS, INT64, 4),
    TB_VALUE(TENSOR, TENSOR_STRIDES, INT64, 4),
    TB_VALUE(TENSOR, TENSOR_UNIQUE_ID, INT64, 1),
    TB_VALUE(CONVOLUTION, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1),
    TB_VALUE(CONVOLUTION, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1),
    TB_VALUE(CONVOLUTION, CONVOLUTION_DILATIONS, INT64, 2),
    TB_VALUE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, INT64, 2),
    TB_VALUE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, INT64, 2),
    TB_VALUE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, INT64, 2),
    TB_VALUE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, INT64, 1),
    TB_OPERATION(OPERATION_CONVOLUTION_FORWARD, OPERATION_CONVOLUTION_FORWARD, X, W, Y),
    TB_OPERATION(OPERATION_CONVOLUTION_BACKWARD_DATA, OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY),
    TB_OPERATION(OPERATION_CONVOLUTION_BACKWARD_FILTER, OPERATION_CONVOLUTION_BWD_FILTER, X, DW,
                 DY),
    TB_VALUE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, 1),
    TB_VALUE(OPERATIONGRAPH, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1),
    TB_VALUE(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, 1),
    TB_CHILD(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, OPERATIONGRAPH, 1),
    TB_CHILD(ENGINE, ENGINE_OPERATION_GRAPH, OPERATIONGRAPH, 1),
    TB_VALUE(ENGINE, ENGINE_GLOBAL_INDEX, INT64, 1),
    TB_VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, 1),
    TB_VALUE(KNOB_CHOICE, KNOB_CHOICE_KNOB_VALUE, INT64, 1),
    TB_CHILD(ENGINECFG, ENGINECFG_ENGINE, ENGINE, 1),
    TB_CHILD(ENGINECFG, ENGINECFG_KNOB_CHOICES, KNOB_CHOICE, kAny),
    TB_VALUE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, 1),
    TB_CHILD(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, ENGINECFG, 1),
    TB_VALUE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, kAny),
    TB_VALUE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, kAny),
    TB_VALUE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, 1),
};
#undef TB_OPERATION
#undef TB_CHILD
#undef TB_VALUE

const Rule& ruleFor(cudnnBackendDescriptorType_t owner, Descriptor::Name name) {
  for (const Rule& rule : kRules)
    if (rule.owner == owner && rule.name == name)
      return rule;
  breach(CUDA_ERROR_INVALID_VALUE, "attribute ", name, " of descriptor type ", owner,
         " is wrong or not modelled");
}

size_t sizeOf(cudnnBackendAttributeType_t type) {
  switch (type) {
  case CUDNN_TYPE_BACKEND_DESCRIPTOR:
  case CUDNN_TYPE_DOUBLE:
  case CUDNN_TYPE_HANDLE:
  case CUDNN_TYPE_INT64:
  case CUDNN_TYPE_VOID_PTR:
    return 8;
  default:
    return 4;
  }
}

} // namespace

bool isModelled(cudnnBackendDescriptorType_t type) {
  return std::ranges::find(kRules, type, &Rule::owner) != std::end(kRules);
}

void Descriptor::set(Name name, cudnnBackendAttributeType_t valueType, int64_t count,
                     const void* values) {
  const Rule& rule = ruleFor(type, name);
  require(!isFinal, rule.spelling, " is set on a finalized descriptor");
  require(valueType == rule.type ||
              (rule.type == CUDNN_TYPE_FLOAT && valueType == CUDNN_TYPE_DOUBLE),
          rule.spelling, " is given the wrong type");
  require(rule.count == kAny ? count >= 0 : count == rule.count, rule.spelling, " is given ", count,
          " values");
  require(values != nullptr || count == 0, rule.spelling, " is given a null pointer");

  const auto* bytes = static_cast<const std::byte*>(values);
  Attribute attribute{valueType, {bytes, bytes + count * sizeOf(valueType)}};
  for (int64_t index = 0; valueType == CUDNN_TYPE_BACKEND_DESCRIPTOR && index < count; ++index) {
    const Descriptor& child = *Handles<Descriptor>::get(static_cast<void* const*>(values)[index]);
    require(child.isFinal, rule.spelling, " is given a descriptor that is not finalized");
    require(child.type == rule.childType.value_or(child.type), rule.spelling,
            " is given the wrong type of descriptor");
    attribute.descriptors.push_back(child);
  }
  attributes[name] = std::make_shared<Attribute>(std::move(attribute));
}

const Descriptor::Attribute& Descriptor::get(Name name) const {
  require(attributes.contains(name), ruleFor(type, name).spelling, " was not set");
  return *attributes.at(name);
}

} // namespace tb::stand_in
