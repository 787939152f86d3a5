// The driver's stream capture and graphs.

#include "test/cuda/device/stream.h"

#include <span>

using namespace tb::stand_in;

namespace {

struct Graph : InContext {
  static constexpr const char* kNoun = "graph";

  std::vector<GraphNode> nodes;
};

struct GraphExec : InContext {
  static constexpr const char* kNoun = "executable graph";

  std::vector<GraphNode> nodes;
  /// The timeline's lane for each of the graph's.
  std::vector<Lane> lanes;
  /// Launches of one executable graph run in turn.
  Clock latestLaunch;
  GraphLaunchReport summary;
};

GraphLaunchReport summarize(std::span<const GraphNode> nodes) {
  GraphLaunchReport summary;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const GraphNode& node = nodes[index];
    auto canOverlap = [&](const GraphNode& later) {
      bool computes = later.work.kind == WorkKind::Kernel || later.work.kind == WorkKind::Library;
      return computes && later.after[node.lane] <= node.after[node.lane];
    };
    if (node.work.kind == WorkKind::Kernel) {
      summary.kernels.push_back(node.work.name);
    } else if (node.work.kind == WorkKind::Library) {
      ++summary.libraryCalls;
    } else if (node.work.kind == WorkKind::Collective) {
      ++summary.collectives;
      summary.overlappedCollectives += std::ranges::any_of(nodes.subspan(index + 1), canOverlap);
    }
  }
  return summary;
}

void launch(GraphExec& graph, Stream& stream) {
  Timeline& timeline = graph.context->timeline;
  Traffic& traffic = report().graphLaunches.emplace_back(graph.summary).traffic;
  Clock base = timeline.submitted();
  Clock start = stream.queued.clock;
  start.join(graph.latestLaunch);
  for (const GraphNode& node : graph.nodes) {
    Clock clock = start;
    for (Lane lane = 0; lane < node.after.lanes(); ++lane)
      clock.raise(graph.lanes[lane], base[graph.lanes[lane]] + node.after[lane]);
    timeline.submit(node.work, graph.lanes[node.lane], clock, &traffic);
    graph.latestLaunch.join(clock);
  }
  stream.queued.clock.join(graph.latestLaunch);
}

} // namespace

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return driverCall(__func__, [&] {
    require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, "the mode must be thread-local");
    beginCapture(usableStream(handle));
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* handle) {
  return driverCall(__func__, [&] {
    *handle = nullptr;
    std::vector<GraphNode> nodes = endCapture(*owned<Stream>(stream));
    auto graph = std::make_shared<Graph>();
    graph->nodes = std::move(nodes);
    Handles<Graph>::add(handle, graph);
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* handle, CUgraph graph, unsigned long long flags) {
  return driverCall(__func__, [&] {
    forbidCapture("instantiating a graph");
    require((flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) == 0,
            "these flags are not modelled");
    auto exec = std::make_shared<GraphExec>();
    exec->nodes = usable<Graph>(graph)->nodes;
    exec->summary = summarize(exec->nodes);
    for (const GraphNode& node : exec->nodes)
      while (exec->lanes.size() <= node.lane)
        exec->lanes.push_back(exec->context->timeline.addLane());
    Handles<GraphExec>::add(handle, exec);
  });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream streamHandle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = usableStream(streamHandle);
    forbidCapture("launching a graph", stream.get());
    launch(*usable<GraphExec>(graph), *stream);
  });
}

CUresult cuGraphDestroy(CUgraph handle) {
  return driverCall(__func__, [&] {
    owned<Graph>(handle);
    Handles<Graph>::remove(handle);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  return driverCall(__func__, [&] {
    owned<GraphExec>(handle);
    Handles<GraphExec>::remove(handle);
  });
}
