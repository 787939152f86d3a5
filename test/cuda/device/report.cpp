#include "test/cuda/device/report.h"

#include "test/cuda/device/call.h"
#include "test/cuda/device/settings.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <fstream>

namespace tb::stand_in {
namespace {

using Json = nlohmann::ordered_json;

Json describeEngines() {
  Json engines = Json::array();
  for (const auto& [use, calls] : report().engines)
    engines.push_back({{"operation", use.operation},
                       {"problem", use.problem},
                       {"engine", use.engine},
                       {"notes", use.notes},
                       {"workspace_bytes", use.workspaceBytes},
                       {"direct_calls", calls.direct},
                       {"captured_calls", calls.captured}});
  return engines;
}

Json describeReport() {
  const Report& all = report();
  Json launches = Json::array();
  uint64_t kernelsInGraphs = 0;
  uint64_t overlapped = 0;
  for (const GraphLaunchReport& launch : all.graphLaunches) {
    kernelsInGraphs += launch.kernels.size();
    overlapped += launch.overlappedCollectives;
    launches.push_back({{"kernels", launch.kernels},
                        {"library_calls", launch.libraryCalls},
                        {"nccl_operations", launch.collectives},
                        {"nccl_overlapped", launch.overlappedCollectives},
                        {"distinct_bytes", launch.traffic.distinctBytes},
                        {"issued_bytes", launch.traffic.issuedBytes}});
  }
  return {{"device", all.device ? Json(*all.device) : Json()},
          {"kernels_outside_graphs", all.kernelsOutsideGraphs},
          {"kernels_in_graphs", kernelsInGraphs},
          {"graph_launches", all.graphLaunches.size()},
          {"timed_events", all.timedEvents},
          {"nccl_calls", all.ncclCalls},
          {"nccl_overlapped", overlapped},
          {"pinned_bytes_to_device", all.pinnedBytesToDevice},
          {"pageable_bytes_to_device", all.pageableBytesToDevice},
          {"engines", describeEngines()},
          {"launches", launches}};
}

[[gnu::destructor]] void writeReportAtExit() {
  std::scoped_lock lock(stateLock());
  writeReport();
}

} // namespace

Report& report() {
  static auto* instance = new Report;
  return *instance;
}

void writeReport() {
  std::string prefix = setting("REPORT");
  if (prefix.empty())
    return;
  std::string path = text(prefix, ".", getpid(), ".json");
  if (!(std::ofstream(path) << describeReport().dump(1) << std::endl)) // NOLINT(*-avoid-endl)
    printBreach(path, Breach(CUDA_ERROR_UNKNOWN, "cannot write the report"));
}

} // namespace tb::stand_in
