// What cudnnBackendFinalize checks and works out, for each type of descriptor.

#include "test/cuda/cudnn/descriptor.h"

#include <bit>

namespace tb::stand_in {
namespace {

constexpr int64_t kMinAlignment = 16;
constexpr int64_t kMaxElements = int64_t{1} << 31;

using Name = Descriptor::Name;

struct OperationNames {
  Direction direction;
  Name x, w, y, convolution, alpha, beta;
};

#define TB_NAMES(prefix, x, w, y)                                                                  \
  CUDNN_ATTR_##prefix##_##x, CUDNN_ATTR_##prefix##_##w, CUDNN_ATTR_##prefix##_##y,                 \
      CUDNN_ATTR_##prefix##_CONV_DESC, CUDNN_ATTR_##prefix##_ALPHA, CUDNN_ATTR_##prefix##_BETA
constexpr OperationNames kForward = {Direction::Forward,
                                     TB_NAMES(OPERATION_CONVOLUTION_FORWARD, X, W, Y)};
constexpr OperationNames kBackwardData = {Direction::BackwardData,
                                          TB_NAMES(OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY)};
constexpr OperationNames kBackwardFilter = {Direction::BackwardFilter,
                                            TB_NAMES(OPERATION_CONVOLUTION_BWD_FILTER, X, DW, DY)};
#undef TB_NAMES

Format readFormat(const Descriptor& descriptor, Name name) {
  switch (auto type = descriptor.value<cudnnDataType_t>(name)) {
  case CUDNN_DATA_HALF:
    return Format::F16;
  case CUDNN_DATA_BFLOAT16:
    return Format::Bf16;
  case CUDNN_DATA_FLOAT:
    return Format::F32;
  case CUDNN_DATA_DOUBLE:
    return Format::F64;
  default:
    breach(CUDA_ERROR_INVALID_VALUE, "data type ", type, " is not modelled");
  }
}

Tensor readTensor(const Descriptor& descriptor) {
  Tensor tensor{{readFormat(descriptor, CUDNN_ATTR_TENSOR_DATA_TYPE),
                 descriptor.value<View::Shape>(CUDNN_ATTR_TENSOR_DIMENSIONS),
                 descriptor.value<View::Shape>(CUDNN_ATTR_TENSOR_STRIDES)},
                descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_UNIQUE_ID),
                descriptor.value<int64_t>(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT)};
  require(std::ranges::min(tensor.view.extents) >= 1 && std::ranges::min(tensor.view.strides) >= 1,
          "a tensor's dimensions and strides must be positive");
  require(tensor.view.elements() <= kMaxElements, "a tensor has over 2^31 elements");
  require(tensor.alignment >= kMinAlignment &&
              std::has_single_bit(static_cast<uint64_t>(tensor.alignment)),
          "a tensor declares an alignment of ", tensor.alignment, "; the fast engines need ",
          kMinAlignment);
  return tensor;
}

/// The part of a problem that a convolution descriptor holds.
Convolution readWindow(const Descriptor& descriptor) {
  require(descriptor.value<int64_t>(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS) == 2,
          "only two spatial dimensions are modelled");
  require(descriptor.value<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE) ==
              CUDNN_CROSS_CORRELATION,
          "the mode must be CUDNN_CROSS_CORRELATION");
  Convolution conv{};
  conv.compute = readFormat(descriptor, CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
  conv.stride = descriptor.value<Convolution::Pair>(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  conv.dilation = descriptor.value<Convolution::Pair>(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  conv.before = descriptor.value<Convolution::Pair>(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  conv.after = descriptor.value<Convolution::Pair>(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  return conv;
}

double readScale(const Descriptor& operation, Name name, Format compute) {
  if (operation.get(name).type == CUDNN_TYPE_FLOAT)
    return operation.value<float>(name);
  require(compute == Format::F64, "alpha and beta must be floats for f32 compute");
  return operation.value<double>(name);
}

Convolution readOperation(const Descriptor& operation, const OperationNames& names) {
  Convolution conv = readWindow(operation.child(names.convolution));
  conv.direction = names.direction;
  conv.x = readTensor(operation.child(names.x));
  conv.w = readTensor(operation.child(names.w));
  conv.y = readTensor(operation.child(names.y));
  conv.check();
  conv.alpha = readScale(operation, names.alpha, conv.compute);
  conv.beta = readScale(operation, names.beta, conv.compute);
  return conv;
}

void finalizeGraph(Descriptor& graph) {
  usable<CudnnHandle>(graph.value<void*>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
  const Descriptor& operation = graph.child(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  require(operation.convolution && !operation.config && operation.type != graph.type,
          "OPERATIONGRAPH_OPS is not an operation");
  graph.convolution = operation.convolution;
}

void finalizeHeuristics(Descriptor& heuristics) {
  auto mode = heuristics.value<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE);
  require(mode == CUDNN_HEUR_MODE_A || mode == CUDNN_HEUR_MODE_FALLBACK,
          "only the heuristics' modes A and FALLBACK are modelled");
  heuristics.convolution = heuristics.child(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).convolution;
}

void finalizeEngine(Descriptor& engine) {
  engine.convolution = engine.child(CUDNN_ATTR_ENGINE_OPERATION_GRAPH).convolution;
  engine.config = findEngine(*engine.convolution,
                             engine.value<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX), std::nullopt);
}

void finalizeConfig(Descriptor& config) {
  const Descriptor& engine = config.child(CUDNN_ATTR_ENGINECFG_ENGINE);
  std::optional<int64_t> knobValue;
  if (config.attributes.contains(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES)) {
    for (const Descriptor& knob : config.get(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES).descriptors) {
      if (knob.value<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE) !=
          EngineConfig::kKnob)
        throw Refusal(CUDNN_STATUS_NOT_SUPPORTED, "the engine has no such knob");
      knobValue = knob.value<int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
    }
  }
  config.convolution = engine.convolution;
  config.config = findEngine(*engine.convolution, engine.config->index, knobValue);
}

void finalizePlan(Descriptor& plan) {
  usable<CudnnHandle>(plan.value<void*>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
  forbidCapture("building a plan");
  const Descriptor& config = plan.child(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  if (config.config->flaw == Flaw::NoPlan)
    throw Refusal(CUDNN_STATUS_NOT_SUPPORTED_SHARED_MEMORY_INSUFFICIENT,
                  "the engine needs more shared memory than the device has");
  plan.convolution = config.convolution;
  plan.config = config.config;
}

void checkVariantPack(const Descriptor& pack) {
  std::vector<int64_t> uids = pack.values<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  require(uids.size() == pack.values<Address>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).size(),
          "the variant pack's UIDs and pointers differ in number");
  require(std::set(uids.begin(), uids.end()).size() == uids.size(), "a UID is given twice");
}

} // namespace

void finalize(Descriptor& descriptor) {
  require(!descriptor.isFinal, "the descriptor is already finalized");
  switch (descriptor.type) {
  case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
    readTensor(descriptor);
    break;
  case CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR:
    readWindow(descriptor);
    break;
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    descriptor.convolution = readOperation(descriptor, kForward);
    break;
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    descriptor.convolution = readOperation(descriptor, kBackwardData);
    break;
  case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    descriptor.convolution = readOperation(descriptor, kBackwardFilter);
    break;
  case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
    finalizeGraph(descriptor);
    break;
  case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
    finalizeHeuristics(descriptor);
    break;
  case CUDNN_BACKEND_ENGINE_DESCRIPTOR:
    finalizeEngine(descriptor);
    break;
  case CUDNN_BACKEND_ENGINECFG_DESCRIPTOR:
    finalizeConfig(descriptor);
    break;
  case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
    finalizePlan(descriptor);
    break;
  case CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR:
    checkVariantPack(descriptor);
    break;
  default:
    break;
  }
  descriptor.isFinal = true;
}

} // namespace tb::stand_in
