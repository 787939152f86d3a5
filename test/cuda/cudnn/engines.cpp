#include "test/cuda/cudnn/engines.h"

namespace tb::stand_in {
namespace {

constexpr EngineConfig kConfigs[] = {
    {CUDNN_HEUR_MODE_A, 56, 2, Flaw::Nondeterministic, 0.3},
    {CUDNN_HEUR_MODE_A, 48, 4, Flaw::ReducedSums, 0.35},
    {CUDNN_HEUR_MODE_A, 38, 1, Flaw::HugeWorkspace, 0.2},
    {CUDNN_HEUR_MODE_A, 34, 0, Flaw::NoPlan, 0.1},
    {CUDNN_HEUR_MODE_A, 45, 2, Flaw::Tf32, 0.5},
    {CUDNN_HEUR_MODE_A, 46, 2, Flaw::DownConverts, 0.55},
    {CUDNN_HEUR_MODE_A, 7, 1, Flaw::None, 1.0},
    {CUDNN_HEUR_MODE_A, 7, 3, Flaw::None, 0.7},
    {CUDNN_HEUR_MODE_A, 28, 0, Flaw::None, 1.5},
    {CUDNN_HEUR_MODE_FALLBACK, 1, 0, Flaw::Nondeterministic, 4.0},
    {CUDNN_HEUR_MODE_FALLBACK, 0, 0, Flaw::None, 8.0},
};

constexpr uint64_t kHugeWorkspaceBytes = 1'200'000'000;
constexpr uint64_t kWorkspaceBytesPerKnob = 5000;

bool supports(const EngineConfig& config, const Convolution& conv) {
  if (config.mode == CUDNN_HEUR_MODE_A && conv.w.view.extents[1] % 2 != 0)
    return false;
  bool roundsInputs = config.flaw == Flaw::Tf32 || config.flaw == Flaw::DownConverts;
  return !roundsInputs || conv.x.view.format == Format::F32;
}

std::string nameOf(cudnnBackendNumericalNote_t note) {
  switch (note) {
  case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:
    return "TENSOR_CORE";
  case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
    return "DOWN_CONVERT_INPUTS";
  case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
    return "REDUCED_PRECISION_REDUCTION";
  default:
    return "NONDETERMINISTIC";
  }
}

} // namespace

std::vector<cudnnBackendNumericalNote_t> EngineConfig::notes(const Convolution& conv) const {
  std::vector<cudnnBackendNumericalNote_t> notes;
  if (flaw == Flaw::Tf32 || (mode == CUDNN_HEUR_MODE_A && bytesOf(conv.x.view.format) == 2))
    notes.push_back(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (flaw == Flaw::DownConverts)
    notes.push_back(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  if (flaw == Flaw::ReducedSums)
    notes.push_back(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
  if (flaw == Flaw::Nondeterministic)
    notes.push_back(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
  return notes;
}

uint64_t EngineConfig::workspaceBytes(const Convolution& conv) const {
  uint64_t bytes =
      flaw == Flaw::HugeWorkspace ? kHugeWorkspaceBytes : knobValue * kWorkspaceBytesPerKnob;
  // A tensor whose channels are not last is transposed through the workspace.
  for (const View* view : {&conv.x.view, &conv.w.view, &conv.y.view})
    if (view->extents[1] > 1 && view->strides[1] != 1)
      bytes += view->span().bytes;
  return bytes;
}

Product EngineConfig::apply(const Convolution& conv) const {
  Product product = conv.toProduct();
  product.cost *= slowness;
  product.use.engine = text(index, ":", knobValue);
  product.use.workspaceBytes = workspaceBytes(conv);
  for (cudnnBackendNumericalNote_t note : notes(conv))
    product.use.notes.push_back(nameOf(note));

  Numerics& numerics = product.numerics;
  numerics.variesBetweenRuns = flaw == Flaw::Nondeterministic;
  if (flaw == Flaw::Tf32)
    numerics.inputs = Format::Tf32;
  if (flaw == Flaw::DownConverts)
    numerics.inputs = Format::F16;
  if (flaw == Flaw::ReducedSums)
    numerics.partialSums = Format::Bf16;
  return product;
}

std::vector<EngineConfig> suggestEngines(const Convolution& conv, cudnnBackendHeurMode_t mode) {
  std::vector<EngineConfig> configs;
  for (const EngineConfig& config : kConfigs)
    if (config.mode == mode && supports(config, conv))
      configs.push_back(config);
  return configs;
}

int64_t engineConfigCount() { return std::size(kConfigs); }

EngineConfig findEngine(const Convolution& conv, int64_t index, std::optional<int64_t> knobValue) {
  for (const EngineConfig& config : kConfigs)
    if (config.index == index && knobValue.value_or(config.knobValue) == config.knobValue &&
        supports(config, conv))
      return config;
  throw Refusal(CUDNN_STATUS_NOT_SUPPORTED, text("engine ", index, " does not support this"));
}

} // namespace tb::stand_in
