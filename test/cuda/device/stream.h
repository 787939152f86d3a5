// Streams, and the capture of their work into graphs.

#pragma once

#include "test/cuda/device/context.h"

namespace tb::stand_in {

struct Stream;

/// Captured work. Lanes and clocks are the graph's own, with a lane for each stream that joined.
struct GraphNode {
  Work work;
  Lane lane;
  Clock after;
};

struct Capture {
  uintptr_t id = newHandle();
  /// By lane, so the first is the one that began the capture.
  std::vector<std::shared_ptr<Stream>> streams;
  std::vector<GraphNode> nodes;
  bool isInvalid = false;
};

struct Stream : InContext {
  static constexpr const char* kNoun = "stream";

  struct Position {
    Lane lane = 0;
    Clock clock;
  };

  bool isNonBlocking = false;
  Position queued;
  /// While this is set, work goes to `captured` instead.
  Capture* capture = nullptr;
  Position captured;

  void submit(Work work);
};

/// Looks up a stream. The default streams are a breach: they order nothing with the others.
std::shared_ptr<Stream> usableStream(CUstream handle);

void beginCapture(const std::shared_ptr<Stream>& stream);
void joinCapture(const std::shared_ptr<Stream>& stream, Capture& capture);

/// Ends the capture, even if it fails.
std::vector<GraphNode> endCapture(Stream& stream);

/// For a call that no capture allows: a breach if this thread, or `stream`, is capturing.
void forbidCapture(const char* what, const Stream* stream = nullptr);

/// Frees something after waiting for all of the context's work, and then reports any fault.
void freeWhenIdle(const std::function<void(Context&)>& free);

/// Fails a call, and with it the capture.
[[noreturn]] void breakCapture(Capture& capture, CUresult result, const std::string& message);

} // namespace tb::stand_in
