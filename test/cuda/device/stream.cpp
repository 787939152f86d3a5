#include "test/cuda/device/stream.h"

#include <utility>

namespace tb::stand_in {
namespace {

/// The capture that this thread began, which it owns until it ends it.
thread_local Capture* threadCapture = nullptr;

} // namespace

void Stream::submit(Work work) {
  if (!capture) {
    context->timeline.submit(work, queued.lane, queued.clock);
    return;
  }
  if (capture->isInvalid)
    throw Breach(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
  capture->nodes.push_back({std::move(work), captured.lane, captured.clock});
  captured.clock.raise(captured.lane, captured.clock[captured.lane] + 1);
}

void joinCapture(const std::shared_ptr<Stream>& stream, Capture& capture) {
  if (!stream->isNonBlocking)
    breakCapture(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream joins a capture");
  stream->capture = &capture;
  stream->captured = {capture.streams.size(), {}};
  capture.streams.push_back(stream);
}

std::shared_ptr<Stream> usableStream(CUstream handle) {
  if (!handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
    forbidCapture("the default stream");
    breach(CUDA_ERROR_INVALID_HANDLE, "the default stream is used, not a created one");
  }
  return usable<Stream>(handle);
}

void beginCapture(const std::shared_ptr<Stream>& stream) {
  forbidCapture("another capture", stream.get());
  require(stream->isNonBlocking, "a captured stream must be non-blocking");
  threadCapture = new Capture;
  joinCapture(stream, *threadCapture);
}

std::vector<GraphNode> endCapture(Stream& stream) {
  if (!stream.capture)
    breach(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (stream.capture != threadCapture)
    breach(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  if (stream.captured.lane != 0)
    breakCapture(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                 "another stream began the capture");

  std::unique_ptr<Capture> capture(std::exchange(threadCapture, nullptr));
  bool isJoined = true;
  for (const std::shared_ptr<Stream>& member : capture->streams) {
    member->capture = nullptr;
    isJoined &= stream.captured.clock.covers(member->captured.clock);
  }
  if (capture->isInvalid)
    throw Breach(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "");
  if (!isJoined)
    breach(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a forked stream was not joined before the end");
  return std::move(capture->nodes);
}

void forbidCapture(const char* what, const Stream* stream) {
  if (Capture* capture = stream && stream->capture ? stream->capture : threadCapture)
    breakCapture(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                 text(what, " is not allowed during a capture"));
}

void freeWhenIdle(const std::function<void(Context&)>& free) {
  std::shared_ptr<Context> context = currentContext();
  forbidCapture("freeing memory or a module");
  context->timeline.wait(context->timeline.submitted());
  free(*context);
  context->timeline.throwFault();
}

void breakCapture(Capture& capture, CUresult result, const std::string& message) {
  capture.isInvalid = true;
  throw Breach(result, message);
}

} // namespace tb::stand_in
