#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "backends/memory/memory.h"

namespace oipcheck::backends {

// SimulatedQueues hold the work that the simulated GPUs have been given. Work runs only when somebody waits
// for it, on the thread that waits, and with no lock held. It is thread-safe.
class SimulatedQueues {
 public:
  using QueueId = std::uint64_t;

  // A point lies behind all the work of one queue up to a serial number.
  struct Point {
    QueueId queue = 0;
    std::uint64_t serial = 0;
  };

  struct Work {
    std::function<void()> run;
    std::vector<ConstView> reads;
    std::vector<ConstView> writes;
    std::vector<Point> after;  // It starts only after these, and after all before it in its queue.
    std::function<std::string()> describe;  // This says who has queued it. It may be empty.
  };

  // Work that is queued, and that reads or writes some bytes.
  struct Use {
    Point point;
    bool writes = false;
    std::function<std::string()> describe;
  };

  // A queue costs nothing while it is empty, so there is no call to end one.
  QueueId create();

  Point add(QueueId queue, Work work);
  Point end_of(QueueId queue) const;

  bool has_passed(Point point) const;
  void run_until(Point point);

  // Returns the work that a queue is running. Only that work may call this.
  Point running_on(QueueId queue) const;
  // Returns the end of the work in each other queue that need not wait for this.
  std::vector<Point> unordered_with(Point work) const;

  std::vector<Use> uses_of(ConstView bytes) const;

  // Work that is cancelled keeps its place, but does nothing and uses no memory.
  void cancel(Point work);
  // Cancels all that a wait for the point would run.
  void cancel_until(Point point);
  // Cancels and removes all that has not started. Returns whether there was any.
  bool clear(QueueId queue);

 private:
  struct Entry {
    std::uint64_t serial = 0;
    Work work;
    bool has_started = false;
  };

  // Returns the queue's first entry if that lies before the point. The caller holds the lock.
  const Entry* first_before(Point point) const;

  mutable std::mutex mutex_;
  std::condition_variable on_finished_;
  std::map<QueueId, std::deque<Entry>> queues_;  // None of these is empty.
  QueueId last_queue_ = 0;
  std::uint64_t last_serial_ = 0;
};

}  // namespace oipcheck::backends
