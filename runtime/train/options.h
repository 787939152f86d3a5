#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tb::runtime {

enum class Mode : uint8_t { Train, Eval, Predict };

/// What a user asks of a run, apart from the model's settings. An empty path was not given.
struct RunOptions {
  Mode mode = Mode::Train;
  std::filesystem::path data;
  std::filesystem::path evalData;
  std::filesystem::path out;

  std::filesystem::path init;
  std::vector<std::string> initExclude;

  std::optional<int64_t> steps;
  double benchmarkSeconds = 60;
  int64_t seed = 0;
  int64_t maxSkippedSteps = 10;

  std::string device = "auto";
  std::string target;
  std::optional<int> threads;
  std::optional<int> loaderThreads;
  std::optional<uint64_t> maxMemory;

  std::optional<int64_t> logEvery;
  bool profile = false;
  bool checkReplicas = false;
  std::filesystem::path dumpState;
};

} // namespace tb::runtime
