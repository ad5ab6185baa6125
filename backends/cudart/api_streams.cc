// These are the API's functions for streams, events, waits and host functions.
#include "backends/cudart/queued_calls.h"
#include "backends/cudart/streams.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace oipcheck::backends::cudart {
namespace {

Error with_stream(std::string_view call, StreamHandle handle, const std::function<Error(Stream&)>& body) {
  return api_call(call, [&] {
    Stream* const stream = find_stream(handle);
    return stream == nullptr ? Error::kInvalidResourceHandle : body(*stream);
  });
}

Event* find_event(EventHandle handle) {
  const auto found = runtime().events.find(handle);
  if (found != runtime().events.end()) return &found->second;
  runtime().report(CudaMisuse::kFreedInUse, here().describe() + " was given an event that does not exist",
                   Error::kInvalidResourceHandle);
  return nullptr;
}

Error create_stream(std::string_view call, StreamHandle* stream, unsigned flags, int priority) {
  return api_call(call, [&] {
    if (stream == nullptr || flags > kNonBlockingStream) return Error::kInvalidValue;
    return give(stream, add_stream(flags, priority));
  });
}

Error create_event(std::string_view call, EventHandle* event, unsigned flags) {
  return api_call(call, [&] {
    if (event == nullptr) return Error::kInvalidValue;
    *event = static_cast<EventHandle>(runtime().new_handle());
    runtime().events[*event] = {{here()}, this_thread().gpu, flags};
    return Error::kSuccess;
  });
}

// The work that a wait which is made to fail would have covered never runs.
Error wait_for(const std::vector<Point>& points, bool fails) {
  for (const Point point : points) {
    if (fails && runtime().sticky_error == Error::kSuccess) runtime().gpus->queues.cancel_until(point);
    runtime().wait(point);
  }
  return Error::kSuccess;
}

// Work is never ready at the first asking, and always at the second.
Error poll(Point point, bool& was_polled) {
  const bool has_passed = runtime().gpus->queues.has_passed(point);
  was_polled = !has_passed && !was_polled;
  if (was_polled) return Error::kNotReady;
  runtime().wait(point);
  return Error::kSuccess;
}

Error queue_on_host(Stream& stream, std::function<void(Error status)> function) {
  const auto run = [function = std::move(function)] {
    runtime().deliver_reports();
    std::unique_lock lock(runtime().mutex);
    const Error status = runtime().sticky_error;
    lock.unlock();
    // On a GPU the function has a thread of its own, so it is to leave no trace in the one that waits.
    const ThreadState waiting = std::exchange(this_thread(), {.is_in_host_function = true});
    function(status);
    this_thread() = waiting;
  };
  run_soon(submit(stream, {run}));
  return Error::kSuccess;
}

}  // namespace

OIP_CUDA_API Error cudaStreamCreate(StreamHandle* stream) { return create_stream(__func__, stream, 0, 0); }

OIP_CUDA_API Error cudaStreamCreateWithFlags(StreamHandle* stream, unsigned flags) {
  return create_stream(__func__, stream, flags, 0);
}

OIP_CUDA_API Error cudaStreamCreateWithPriority(StreamHandle* stream, unsigned flags, int priority) {
  return create_stream(__func__, stream, flags, priority);
}

OIP_CUDA_API Error cudaStreamGetFlags(StreamHandle stream, unsigned* flags) {
  return with_stream(__func__, stream, [&](Stream& found) { return give(flags, found.flags); });
}

OIP_CUDA_API Error cudaStreamGetPriority(StreamHandle stream, int* priority) {
  return with_stream(__func__, stream, [&](Stream& found) { return give(priority, found.priority); });
}

// It does not wait. The stream's work stays queued.
OIP_CUDA_API Error cudaStreamDestroy(StreamHandle stream) {
  return api_call_regardless(__func__, [&](bool /*fails*/) {
    Stream* const found = stream <= StreamHandle::kPerThread ? nullptr : find_stream(stream);
    if (found == nullptr) return Error::kInvalidResourceHandle;
    found->is_destroyed = true;
    found->may_stay = true;
    return Error::kSuccess;
  });
}

Error cudaStreamSynchronize(StreamHandle stream) {
  return api_call_regardless(__func__, [&](bool fails) {
    Stream* const found = find_stream(stream);
    return found == nullptr ? Error::kInvalidResourceHandle : wait_for({end_of(*found)}, fails);
  });
}

OIP_CUDA_API Error cudaDeviceSynchronize() {
  return api_call_regardless(__func__,
                             [](bool fails) { return wait_for(ends_of_streams(this_thread().gpu), fails); });
}

Error cudaStreamQuery(StreamHandle stream) {
  return with_stream(__func__, stream, [](Stream& found) { return poll(end_of(found), found.was_polled); });
}

OIP_CUDA_API Error cudaEventCreate(EventHandle* event) { return create_event(__func__, event, 0); }

OIP_CUDA_API Error cudaEventCreateWithFlags(EventHandle* event, unsigned flags) {
  return create_event(__func__, event, flags);
}

OIP_CUDA_API Error cudaEventDestroy(EventHandle event) {
  return api_call_regardless(__func__, [&](bool /*fails*/) {
    if (find_event(event) == nullptr) return Error::kInvalidResourceHandle;
    runtime().events.erase(event);
    return Error::kSuccess;
  });
}

Error cudaEventRecord(EventHandle event, StreamHandle stream) {
  return with_stream(__func__, stream, [&](Stream& found) {
    Event* recorded = find_event(event);
    if (recorded == nullptr) return Error::kInvalidResourceHandle;
    if (recorded->gpu != found.gpu) {
      const std::string text = fmt::format("{} was given an event of GPU {} and a stream of GPU {}",
                                           here().describe(), recorded->gpu, found.gpu);
      return runtime().report(CudaMisuse::kWrongGpu, text, Error::kInvalidResourceHandle);
    }
    recorded->was_polled = false;
    const auto time = recorded->time = std::make_shared<Event::Time>();
    const Point point = submit(found, {[time] { *time = std::chrono::steady_clock::now(); }});
    if (recorded = find_event(event); recorded != nullptr) recorded->point = point;
    return Error::kSuccess;
  });
}

// The wait is for the event's latest recording, whatever happens to the event afterwards.
Error cudaStreamWaitEvent(StreamHandle stream, EventHandle event, unsigned /*flags*/) {
  return with_stream(__func__, stream, [&](Stream& found) {
    const Event* const awaited = find_event(event);
    if (awaited == nullptr) return Error::kInvalidResourceHandle;
    submit(found, {.after = {awaited->point}});
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaEventSynchronize(EventHandle event) {
  return api_call_regardless(__func__, [&](bool fails) {
    const Event* const found = find_event(event);
    return found == nullptr ? Error::kInvalidResourceHandle : wait_for({found->point}, fails);
  });
}

OIP_CUDA_API Error cudaEventQuery(EventHandle event) {
  return api_call(__func__, [&] {
    Event* const found = find_event(event);
    return found == nullptr ? Error::kInvalidResourceHandle : poll(found->point, found->was_polled);
  });
}

// This is the time that the simulation has taken, which says nothing of a GPU's.
OIP_CUDA_API Error cudaEventElapsedTime(float* milliseconds, EventHandle start, EventHandle end) {
  return api_call(__func__, [&] {
    const std::array events{find_event(start), find_event(end)};
    for (const Event* event : events) {
      if (event == nullptr || !event->time || (event->flags & kEventWithoutTiming) != 0)
        return Error::kInvalidResourceHandle;
      if (!runtime().gpus->queues.has_passed(event->point)) return Error::kNotReady;
    }
    return give(milliseconds,
                std::chrono::duration<float, std::milli>(*events[1]->time - *events[0]->time).count());
  });
}

Error cudaLaunchHostFunc(StreamHandle stream, HostFunction function, void* data) {
  return with_stream(__func__, stream, [&](Stream& found) {
    if (function == nullptr) return Error::kInvalidValue;
    return queue_on_host(found, [=](Error status) {
      if (status == Error::kSuccess) function(data);
    });
  });
}

Error cudaStreamAddCallback(StreamHandle stream, StreamCallback callback, void* data, unsigned flags) {
  return with_stream(__func__, stream, [&](Stream& found) {
    if (callback == nullptr || flags != 0) return Error::kInvalidValue;
    return queue_on_host(found, [=](Error status) { callback(stream, status, data); });
  });
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming)
