#include "runtime/cuda/convolution.h"

#include "runtime/artifact/variable.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace tb::runtime::cuda {
namespace {

using Attribute = Descriptor::Attribute;
using Sizes = flatbuffers::Vector<int64_t>;

/// All that cuDNN's kernels ask for. Less would rule out the tensor cores.
constexpr int64_t kTensorAlignment = 16;

// cuDNN knows tensors by these numbers.
constexpr int64_t kInput = 'x';
constexpr int64_t kFilter = 'w';
constexpr int64_t kOutput = 'y';

/// cuDNN's names for the parts of one kind of convolution.
struct Kind {
  const char* name;
  cudnnBackendDescriptorType_t operation;
  Attribute alpha, beta, convolution, input, filter, output;
  /// In the order of a launch's arguments.
  std::array<int64_t, 3> operands;
};

/// Indexed by `schema::ConvolutionKind`.
constexpr auto kKinds = std::to_array<Kind>({
    {"convolution",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     {kInput, kFilter, kOutput}},
    {"input gradient",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     {kOutput, kFilter, kInput}},
    {"filter gradient",
     CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     {kInput, kOutput, kFilter}},
});

const Kind& kindOf(const schema::Convolution& call) {
  return kKinds.at(static_cast<size_t>(call.kind()));
}

cudnnDataType_t cudnnType(schema::DType dtype) {
  switch (dtype) {
  case schema::DType::F16:
    return CUDNN_DATA_HALF;
  case schema::DType::BF16:
    return CUDNN_DATA_BFLOAT16;
  case schema::DType::F64:
    return CUDNN_DATA_DOUBLE;
  default:
    return CUDNN_DATA_FLOAT;
  }
}

/// cuDNN's axes are always N, C, H, W. Only the strides say that channels come last.
Descriptor describeTensor(int64_t id, schema::DType dtype, const Sizes& shape) {
  const int64_t rows = shape[1];
  const int64_t columns = shape[2];
  const int64_t channels = shape[3];
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, cudnnType(dtype))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {shape[0], channels, rows, columns})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {rows * columns * channels, 1, columns * channels, channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, kTensorAlignment)
      .finalize();
}

/// Groups follow from the tensors' channels.
Descriptor describeWindow(const schema::Convolution& call) {
  const Sizes& padding = *call.padding();
  const cudnnDataType_t sums =
      call.dtype() == schema::DType::F64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, sums)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {padding[0], padding[2]})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {padding[1], padding[3]})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {call.dilations()->Get(0), call.dilations()->Get(1)})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {call.strides()->Get(0), call.strides()->Get(1)})
      .finalize();
}

Descriptor describeGraph(const schema::Convolution& call, const CudnnDevice& device) {
  const Kind& kind = kindOf(call);
  Descriptor operation(kind.operation);
  operation.set(kind.input, describeTensor(kInput, call.dtype(), *call.input()))
      .set(kind.filter, describeTensor(kFilter, call.dtype(), *call.filter()))
      .set(kind.output, describeTensor(kOutput, call.dtype(), *call.output()))
      .set(kind.convolution, describeWindow(call));
  if (call.dtype() == schema::DType::F64)
    operation.set(kind.alpha, CUDNN_TYPE_DOUBLE, 1.0).set(kind.beta, CUDNN_TYPE_DOUBLE, 0.0);
  else
    operation.set(kind.alpha, CUDNN_TYPE_FLOAT, 1.0F).set(kind.beta, CUDNN_TYPE_FLOAT, 0.0F);

  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalize());
  if (const auto* handle = std::get_if<cudnnHandle_t>(&device))
    graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle);
  return graph.finalize();
}

/// The engines, each with its settings, that a heuristic suggests. There may be none.
std::vector<Descriptor> suggestConfigs(const Descriptor& graph, cudnnBackendHeurMode_t mode,
                                       const CudnnDevice& device) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (const auto* properties = std::get_if<Descriptor>(&device))
    heuristic.set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *properties);
  const cudnnStatus_t status = heuristic.tryFinalize();
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED)
    return {};
  checkStatus(status, "cuDNN's heuristic");
  return heuristic.parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                         heuristic.count(CUDNN_ATTR_ENGINEHEUR_RESULTS));
}

bool isAllowed(const Descriptor& engine, schema::DType dtype, const Numerics& numerics) {
  const auto forbids = [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
    case CUDNN_NUMERICAL_NOTE_TENSOR_CORE: // On f32 operands that means TF32.
      return dtype == schema::DType::F32 && !numerics.tf32;
    case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
      return !numerics.nondeterministic;
    case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      return true;
    default:
      return false;
    }
  };
  return std::ranges::none_of(engine.list<cudnnBackendNumericalNote_t>(
                                  CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                  CUDNN_NUMERICAL_NOTE_TYPE_COUNT),
                              forbids);
}

/// "engine 56 k2=1 k14=3", where each k is a knob.
std::string identify(const Descriptor& config, const Descriptor& engine) {
  std::vector<std::pair<int, int64_t>> knobs;
  for (const Descriptor& knob :
       config.parts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                    CUDNN_KNOB_TYPE_COUNTS))
    knobs.emplace_back(
        knob.list<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1)
            .at(0),
        knob.integer(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  std::ranges::sort(knobs);
  std::string id = fmt::format("engine {}", engine.integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  for (const auto& [type, value] : knobs)
    id += fmt::format(" k{}={}", type, value);
  return id;
}

Plan buildPlan(const Descriptor& config, const Kind& kind, const CudnnDevice& device,
               const CallSite& site) {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&device))
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, *handle);
  else
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, std::get<Descriptor>(device));
  if (plan.tryFinalize() != CUDNN_STATUS_SUCCESS ||
      std::cmp_greater(plan.integer(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE), site.workspaceBytes))
    return nullptr;

  return [plan, &kind, device, workspace = asPointer(site.workspace)](const Operands& operands) {
    std::array<void*, 3> pointers{};
    std::ranges::transform(operands, pointers.begin(), asPointer);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    pack.setList<int64_t>(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, kind.operands)
        .setList<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
        .finalize();
    cudnn().cudnnBackendExecute(std::get<cudnnHandle_t>(device), plan.get(), pack.get());
  };
}

std::string describe(const schema::Convolution& call) {
  const auto list = [](const Sizes* sizes) {
    return fmt::to_string(fmt::join(std::vector(sizes->begin(), sizes->end()), ","));
  };
  return fmt::format("cuDNN {} {} {} input {} filter {} stride {} dilation {} padding {}",
                     cudnnVersion(), typeName(call.dtype()), kindOf(call).name, list(call.input()),
                     list(call.filter()), list(call.strides()), list(call.dilations()),
                     list(call.padding()));
}

} // namespace

Problem convolutionProblem(const schema::Convolution& call, const CudnnDevice& device,
                           const CallSite& site) {
  Problem problem{describe(call)};
  const Descriptor graph = describeGraph(call, device);
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK})
    for (const Descriptor& config : suggestConfigs(graph, mode, device)) {
      const Descriptor engine =
          config.parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
      if (!isAllowed(engine, call.dtype(), site.numerics))
        continue;
      std::string id = identify(config, engine);
      if (std::ranges::count(problem.candidates, id, &Candidate::id) == 0)
        problem.candidates.push_back(
            {std::move(id),
             std::bind_front(buildPlan, config, std::cref(kindOf(call)), device, site),
             mode == CUDNN_HEUR_MODE_FALLBACK});
    }
  return problem;
}

} // namespace tb::runtime::cuda
