// The engines on offer. As on real hardware, the fastest and earliest have flaws.

#pragma once

#include "test/cuda/cudnn/convolution.h"

#include <cudnn_graph.h>

namespace tb::stand_in {

enum class Flaw { None, Tf32, DownConverts, Nondeterministic, ReducedSums, HugeWorkspace, NoPlan };

/// An engine, with a value for its one knob.
struct EngineConfig {
  static constexpr cudnnBackendKnobType_t kKnob = CUDNN_KNOB_TYPE_TILE_SIZE;

  cudnnBackendHeurMode_t mode;
  int64_t index;
  int64_t knobValue;
  Flaw flaw;
  double slowness;

  std::vector<cudnnBackendNumericalNote_t> notes(const Convolution& conv) const;
  uint64_t workspaceBytes(const Convolution& conv) const;
  Product apply(const Convolution& conv) const;
};

/// What the heuristics return, best first. Mode A has nothing for some problems.
std::vector<EngineConfig> suggestEngines(const Convolution& conv, cudnnBackendHeurMode_t mode);

/// What a query for the number of results returns. As in cuDNN, it is only an upper bound.
int64_t engineConfigCount();

/// The engine with this index, and this knob value if one is given.
EngineConfig findEngine(const Convolution& conv, int64_t index, std::optional<int64_t> knobValue);

} // namespace tb::stand_in
