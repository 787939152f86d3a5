// The driver's streams and events.

#include "test/cuda/device/stream.h"

using namespace tb::stand_in;

namespace {

struct Event : InContext {
  static constexpr const char* kNoun = "event";

  bool isTimed = false;
  bool isRecorded = false;
  /// The capture in which it was last recorded, or 0. If there is one, `clock` is in its lanes.
  uintptr_t captureId = 0;
  std::weak_ptr<Stream> stream;
  Clock clock;
};

/// The capture in which the event was recorded, which must still be going on.
Capture& captureOf(const Event& event) {
  std::shared_ptr<Stream> stream = event.stream.lock();
  if (!stream || !stream->capture || stream->capture->id != event.captureId)
    breach(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture that has ended");
  return *stream->capture;
}

void waitInCapture(const std::shared_ptr<Stream>& stream, const Event& event) {
  Capture& capture = captureOf(event);
  if (!stream->capture)
    joinCapture(stream, capture);
  if (stream->capture != &capture)
    breakCapture(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event is of another capture");
  stream->captured.clock.join(event.clock);
}

std::shared_ptr<Stream> streamForHost(CUstream handle) {
  std::shared_ptr<Stream> stream = usableStream(handle);
  forbidCapture("waiting on or querying a stream", stream.get());
  return stream;
}

std::shared_ptr<Event> eventForHost(CUevent handle) {
  std::shared_ptr<Event> event = usable<Event>(handle);
  forbidCapture("waiting on or querying an event");
  if (event->captureId != 0)
    breach(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture");
  return event;
}

void query(Timeline& timeline, const Clock& goal) {
  bool isDone = timeline.query(goal);
  timeline.throwFault();
  if (!isDone)
    throw Refusal(CUDA_ERROR_NOT_READY, "not ready");
}

void synchronize(Timeline& timeline, const Clock& goal) {
  timeline.wait(goal);
  timeline.throwFault();
}

double millisecondsAt(CUevent handle) {
  std::shared_ptr<Event> event = eventForHost(handle);
  const Timeline& timeline = event->context->timeline;
  if (!event->isTimed || !event->isRecorded)
    breach(CUDA_ERROR_INVALID_HANDLE, "the event has no timing, or was never recorded");
  if (!timeline.observed().covers(event->clock))
    breach(CUDA_ERROR_NOT_READY, "the host has not waited for the event");
  return timeline.millisecondsAt(event->clock);
}

} // namespace

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  return driverCall(__func__, [&] {
    require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "unknown flags");
    auto stream = std::make_shared<Stream>();
    stream->isNonBlocking = flags == CU_STREAM_NON_BLOCKING;
    stream->queued.lane = stream->context->timeline.addLane();
    Handles<Stream>::add(handle, stream);
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return driverCall(__func__, [&] {
    require(!owned<Stream>(handle)->capture, "the stream's capture was never ended");
    Handles<Stream>::remove(handle);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = streamForHost(handle);
    query(stream->context->timeline, stream->queued.clock);
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = streamForHost(handle);
    synchronize(stream->context->timeline, stream->queued.clock);
  });
}

CUresult cuStreamWaitEvent(CUstream streamHandle, CUevent eventHandle, unsigned flags) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = usableStream(streamHandle);
    std::shared_ptr<Event> event = usable<Event>(eventHandle);
    require(flags == CU_EVENT_WAIT_DEFAULT, "external waits are not modelled");
    if (event->captureId != 0)
      waitInCapture(stream, *event);
    else if (stream->capture && event->isRecorded)
      breakCapture(*stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                   "a captured stream waits for an event from outside the capture");
    else
      stream->queued.clock.join(event->clock);
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return driverCall(__func__, [&] {
    require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, "unknown flags");
    auto event = std::make_shared<Event>();
    event->isTimed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
    Handles<Event>::add(handle, event);
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return driverCall(__func__, [&] {
    owned<Event>(handle);
    Handles<Event>::remove(handle);
  });
}

CUresult cuEventRecord(CUevent eventHandle, CUstream streamHandle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Stream> stream = usableStream(streamHandle);
    std::shared_ptr<Event> event = usable<Event>(eventHandle);
    event->isRecorded = true;
    event->stream = stream;
    event->captureId = stream->capture ? stream->capture->id : 0;
    if (stream->capture) {
      event->clock = stream->captured.clock;
      return;
    }
    event->clock = stream->queued.clock;
    event->clock.join(stream->context->timeline.observed());
    report().timedEvents += event->isTimed;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Event> event = eventForHost(handle);
    query(event->context->timeline, event->clock);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return driverCall(__func__, [&] {
    std::shared_ptr<Event> event = eventForHost(handle);
    synchronize(event->context->timeline, event->clock);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return driverCall(__func__, [&] { *milliseconds = millisecondsAt(end) - millisecondsAt(start); });
}
