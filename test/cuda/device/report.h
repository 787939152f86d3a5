// What the process did with the stand-ins, for tests to read. README.md describes the file.

#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace tb::stand_in {

/// The global-memory traffic of generated kernels.
struct Traffic {
  uint64_t distinctBytes = 0;
  uint64_t issuedBytes = 0;
};

struct GraphLaunchReport {
  std::vector<std::string> kernels;
  uint64_t libraryCalls = 0;
  uint64_t collectives = 0;
  uint64_t overlappedCollectives = 0;
  Traffic traffic;
};

/// A cuDNN engine or cuBLASLt algorithm, as applied to one problem.
struct EngineUse {
  std::string operation;
  std::string problem;
  std::string engine;
  std::vector<std::string> notes;
  uint64_t workspaceBytes = 0;

  auto operator<=>(const EngineUse&) const = default;
};

struct EngineCalls {
  uint64_t direct = 0;
  uint64_t captured = 0;
};

struct Report {
  std::optional<int> device;
  uint64_t kernelsOutsideGraphs = 0;
  uint64_t timedEvents = 0;
  uint64_t ncclCalls = 0;
  uint64_t pinnedBytesToDevice = 0;
  uint64_t pageableBytesToDevice = 0;
  std::map<EngineUse, EngineCalls> engines;
  /// A deque, because queued kernels point into it.
  std::deque<GraphLaunchReport> graphLaunches;
};

Report& report();

/// Writes the report, if TB_STANDIN_REPORT asks for one.
void writeReport();

} // namespace tb::stand_in
