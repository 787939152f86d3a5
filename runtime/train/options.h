#pragma once

#include "runtime/cuda/options.h"
#include "runtime/train/loop_options.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tb::runtime {

class Artifact;

enum class Mode : uint8_t { Train, Eval, Predict };

std::string_view modeName(Mode mode);

/// What a user asks of a run, apart from the model's settings. An empty path was not given.
struct RunOptions {
  Mode mode = Mode::Train;
  /// Compares a few steps of training on the GPU with the CPU's, and keeps nothing.
  bool verify = false;
  /// Only reads the data, and lists the bad samples.
  bool checkData = false;
  std::filesystem::path data;
  std::filesystem::path evalData;
  std::filesystem::path out;
  /// Holds what can be made again: the copies of what lies on servers, and indexes.
  std::filesystem::path cache;

  std::filesystem::path init;
  std::vector<std::string> initExclude;

  std::optional<int64_t> steps;
  /// The batches of a rank in one update.
  int64_t accumulate = 1;
  double benchmarkSeconds = 60;
  int64_t seed = 0;
  int64_t maxSkippedSteps = 10;
  int64_t maxBadSamples = 0;
  LoopOptions loop;

  std::string device = "auto";
  std::string target;
  std::optional<int> threads;
  std::optional<int> loaderThreads;
  std::optional<uint64_t> maxMemory;
  /// The longest wait for another rank or for a GPU.
  int64_t timeoutSeconds = 600;
  CudaOptions cuda;

  std::optional<int64_t> logEvery;
  bool profile = false;
  bool checkReplicas = false;
  std::filesystem::path dumpState;

  bool hasData() const { return !data.empty() || !evalData.empty(); }
};

/// Throws if the options do not go together, or with the model.
void checkOptions(const Artifact& artifact, const RunOptions& options, int ranks);

} // namespace tb::runtime
