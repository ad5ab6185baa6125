#pragma once

// A clock is the engine's time, which is the system's in a mock and simulated under test. Whoever makes an
// engine owns its clock, and the clock must outlive the engine. It is thread-safe.

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "backends/models/model_spec.h"

namespace oipcheck::mocks {

// An instant is the time since the clock began.
using Instant = backends::Duration;

// A waiter is how one thread waits, either for another thread or for a time. It is asleep when it is made, so
// the thread begins with a call of wait().
class Waiter {
 public:
  virtual ~Waiter() = default;

  // Returns at the deadline or after a wake(), even one that came before this call. Only its thread calls it.
  virtual void wait(std::optional<Instant> deadline) = 0;
  // Any thread may call it, with any lock held.
  virtual void wake() = 0;
};

class Clock {
 public:
  // It stands for work that goes on outside the waiters' threads, until it is destroyed.
  class Activity {
   public:
    virtual ~Activity() = default;
  };

  virtual ~Clock() = default;
  virtual Instant now() const = 0;

  // The name orders waiters that have the same deadline on a simulated clock.
  virtual std::unique_ptr<Waiter> make_waiter(std::string name) = 0;
  [[nodiscard]] virtual std::unique_ptr<Activity> begin_activity() = 0;
};

class SystemClock final : public Clock {
 public:
  Instant now() const override;
  std::unique_ptr<Waiter> make_waiter(std::string name) override;
  std::unique_ptr<Activity> begin_activity() override { return nullptr; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// One waiter is awake at a time. When that waits, the clock wakes the one with the earliest deadline, where a
// wake() counts as a deadline of now. So things happen in the same order every time. It jumps ahead to a
// deadline only while no activity lasts.
class SimulatedClock final : public Clock {
 public:
  Instant now() const override { return Instant(microseconds_); }
  std::unique_ptr<Waiter> make_waiter(std::string name) override;
  std::unique_ptr<Activity> begin_activity() override;

  void advance(backends::Duration step) { microseconds_ += step.count(); }

 private:
  class SimulatedWaiter;
  class SimulatedActivity;

  struct Alarm {
    Instant deadline;
    std::string_view name;
    std::uint64_t number;
    SimulatedWaiter* waiter;

    auto operator<=>(const Alarm&) const = default;
  };

  // Wakes a waiter, if one may be woken now. The caller holds the lock.
  void wake_next();

  std::atomic<backends::Duration::rep> microseconds_ = 0;
  std::mutex mutex_;
  SimulatedWaiter* awake_ = nullptr;
  std::size_t activity_count_ = 0;
  std::uint64_t waiters_made_ = 0;
  std::set<Alarm> alarms_;
};

}  // namespace oipcheck::mocks
