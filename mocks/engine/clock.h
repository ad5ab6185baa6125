#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "backends/models/model_spec.h"

namespace oipcheck {

// Time since the clock began.
using Instant = Duration;

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Instant now() const = 0;
  // Returns by the deadline, or earlier if `wake` is notified.
  virtual void wait_until(std::condition_variable& wake, std::unique_lock<std::mutex>& lock,
                          Instant deadline) = 0;
};

class SystemClock final : public Clock {
 public:
  Instant now() const override {
    return std::chrono::duration_cast<Instant>(std::chrono::steady_clock::now() - start_);
  }
  void wait_until(std::condition_variable& wake, std::unique_lock<std::mutex>& lock,
                  Instant deadline) override {
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the caller loops.
    wake.wait_until(lock, start_ + deadline);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Stands still, except when advanced and when a scheduler has nothing to do but wait: then it jumps.
class SimulatedClock final : public Clock {
 public:
  Instant now() const override { return Instant(microseconds_); }
  void wait_until(std::condition_variable& /*wake*/, std::unique_lock<std::mutex>& /*lock*/,
                  Instant deadline) override {
    advance(std::max(deadline - now(), Duration(0)));
  }
  void advance(Duration step) { microseconds_ += step.count(); }

 private:
  std::atomic<Duration::rep> microseconds_ = 0;
};

}  // namespace oipcheck
