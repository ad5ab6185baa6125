#include "backends/cudart/streams.h"

#include <thread>

namespace oipcheck::backends::cudart {
namespace {

// This is long enough for a missing wait to show, and short enough for a program that counts on a callback.
constexpr std::chrono::milliseconds kCallbackDelay(20);

// The legacy stream of each GPU has a handle of its own, which the program never sees.
Stream& legacy_stream(int gpu) {
  const auto handle = static_cast<StreamHandle>(0x100 + gpu);
  if (!runtime().streams.contains(handle))
    runtime().streams[handle] = {{.may_stay = true}, gpu, runtime().gpus->queues.create(), 0, 0, true};
  return runtime().streams[handle];
}

Stream& own_stream() {
  StreamHandle& handle = this_thread().own_streams.at(this_thread().gpu);
  if (handle == StreamHandle::kDefault) {
    handle = add_stream(0, 0);
    runtime().streams[handle].may_stay = true;
  }
  return runtime().streams[handle];
}

// The legacy stream and the blocking streams of its GPU wait for each other.
bool must_follow(const Stream& stream, const Stream& other) {
  const bool both_block = ((stream.flags | other.flags) & kNonBlockingStream) == 0;
  return stream.gpu == other.gpu && stream.is_legacy != other.is_legacy && both_block;
}

Point add_in_order(Stream& stream, Work work) {
  SimulatedQueues& queues = runtime().gpus->queues;
  for (const auto& [handle, other] : runtime().streams) {
    if (must_follow(stream, other)) work.after.push_back(queues.end_of(other.queue));
  }
  work.after.push_back(runtime().barriers.at(stream.gpu));
  std::erase_if(work.after, [&](Point point) { return queues.has_passed(point); });
  if (!work.run && work.after.empty()) return queues.end_of(stream.queue);
  return queues.add(stream.queue, std::move(work));
}

// A thread of its own runs each point when its time has come.
class Timer {
 public:
  Timer() { std::thread(&Timer::work, this).detach(); }

  void add(Point point) {
    const std::scoped_lock lock(mutex_);
    due_.emplace_back(std::chrono::steady_clock::now() + kCallbackDelay, point);
    on_added_.notify_one();
  }

 private:
  [[noreturn]] void work() {
    while (true) {
      std::unique_lock lock(mutex_);
      on_added_.wait(lock, [this] { return !due_.empty(); });
      const auto [time, point] = due_.front();
      due_.pop_front();
      lock.unlock();
      std::this_thread::sleep_until(time);
      runtime().gpus->queues.run_until(point);
      runtime().deliver_reports();
    }
  }

  std::mutex mutex_;
  std::condition_variable on_added_;
  std::deque<std::pair<Event::Time, Point>> due_;
};

}  // namespace

Stream* find_stream(StreamHandle handle) {
  if (handle == StreamHandle::kDefault)
    handle = this_thread().defaults_to_own_stream ? StreamHandle::kPerThread : StreamHandle::kLegacy;
  if (handle == StreamHandle::kLegacy) return &legacy_stream(this_thread().gpu);
  if (handle == StreamHandle::kPerThread) return &own_stream();
  const auto found = runtime().streams.find(handle);
  if (found != runtime().streams.end() && !found->second.is_destroyed) return &found->second;
  runtime().report(CudaMisuse::kFreedInUse, here().describe() + " was given a stream that does not exist",
                   Error::kInvalidResourceHandle);
  return nullptr;
}

StreamHandle add_stream(unsigned flags, int priority) {
  SimulatedQueues& queues = runtime().gpus->queues;
  std::erase_if(runtime().streams, [&](const auto& entry) {
    return entry.second.is_destroyed && queues.has_passed(queues.end_of(entry.second.queue));
  });
  const auto handle = static_cast<StreamHandle>(runtime().new_handle());
  runtime().streams[handle] = {{here()}, this_thread().gpu, queues.create(), flags, priority};
  return handle;
}

Point submit(Stream& stream, Work work) {
  stream.was_polled = false;
  const Point point = add_in_order(stream, std::move(work));
  if (runtime().runs_at_once) runtime().wait(point);
  return point;
}

Point end_of(Stream& stream) { return add_in_order(stream, {}); }

std::vector<Point> ends_of_streams(std::optional<int> gpu) {
  std::vector<Point> ends;
  if (gpu) ends.push_back(runtime().barriers.at(*gpu));
  for (const auto& [handle, stream] : runtime().streams) {
    if (!gpu || stream.gpu == gpu) ends.push_back(runtime().gpus->queues.end_of(stream.queue));
  }
  return ends;
}

void run_soon(Point point) {
  static Timer& timer = *new Timer();
  timer.add(point);
}

}  // namespace oipcheck::backends::cudart
