#include "mocks/engine/clock.h"

#include <condition_variable>

namespace oipcheck::mocks {
namespace {

class SystemWaiter final : public Waiter {
 public:
  explicit SystemWaiter(std::chrono::steady_clock::time_point start) : start_(start) {}

  void wait(std::optional<Instant> deadline) override {
    std::unique_lock lock(mutex_);
    if (deadline) {
      on_wake_.wait_until(lock, start_ + *deadline, [this] { return woken_; });
    } else {
      on_wake_.wait(lock, [this] { return woken_; });
    }
    woken_ = false;
  }

  void wake() override {
    std::unique_lock lock(mutex_);
    woken_ = true;
    lock.unlock();
    on_wake_.notify_one();
  }

 private:
  const std::chrono::steady_clock::time_point start_;
  std::mutex mutex_;
  std::condition_variable on_wake_;
  bool woken_ = false;
};

}  // namespace

Instant SystemClock::now() const {
  return std::chrono::duration_cast<Instant>(std::chrono::steady_clock::now() - start_);
}

std::unique_ptr<Waiter> SystemClock::make_waiter(std::string /*name*/) {
  return std::make_unique<SystemWaiter>(start_);
}

// The clock's lock guards all of it. It is busy from the moment of a wake(), and not only once its thread
// runs, so that the clock cannot jump while work passes from one thread to another.
class SimulatedClock::SimulatedWaiter final : public Waiter {
 public:
  SimulatedWaiter(SimulatedClock& clock, std::string name, std::uint64_t number)
      : clock_(clock), name_(std::move(name)), number_(number) {}

  ~SimulatedWaiter() override {
    const std::scoped_lock lock(clock_.mutex_);
    if (busy_) clock_.end_busy();
  }

  void wait(std::optional<Instant> deadline) override {
    std::unique_lock lock(clock_.mutex_);
    if (!woken_) {
      if (deadline) {
        alarm_ = Alarm{*deadline, name_, number_, this};
        clock_.alarms_.insert(*alarm_);
      }
      // A new waiter is not busy, but its alarm may still be the one to jump to.
      if (!std::exchange(busy_, false)) ++clock_.busy_count_;
      clock_.end_busy();
    }
    on_wake_.wait(lock, [this] { return woken_; });
    woken_ = false;
  }

  void wake() override {
    std::unique_lock lock(clock_.mutex_);
    mark_as_woken();
    lock.unlock();
    on_wake_.notify_one();
  }

  // The caller holds the lock.
  void ring_alarm() {
    mark_as_woken();
    on_wake_.notify_one();
  }

 private:
  void mark_as_woken() {
    if (alarm_) clock_.alarms_.erase(*alarm_);
    alarm_.reset();
    if (!busy_) ++clock_.busy_count_;
    busy_ = true;
    woken_ = true;
  }

  SimulatedClock& clock_;
  const std::string name_;
  const std::uint64_t number_;
  std::condition_variable on_wake_;
  std::optional<Alarm> alarm_;
  bool busy_ = false;
  bool woken_ = false;
};

class SimulatedClock::SimulatedActivity final : public Activity {
 public:
  explicit SimulatedActivity(SimulatedClock& clock) : clock_(clock) {
    const std::scoped_lock lock(clock_.mutex_);
    ++clock_.busy_count_;
  }

  ~SimulatedActivity() override {
    const std::scoped_lock lock(clock_.mutex_);
    clock_.end_busy();
  }

 private:
  SimulatedClock& clock_;
};

std::unique_ptr<Waiter> SimulatedClock::make_waiter(std::string name) {
  const std::scoped_lock lock(mutex_);
  return std::make_unique<SimulatedWaiter>(*this, std::move(name), waiters_made_++);
}

std::unique_ptr<Clock::Activity> SimulatedClock::begin_activity() {
  return std::make_unique<SimulatedActivity>(*this);
}

void SimulatedClock::end_busy() {
  --busy_count_;
  if (busy_count_ > 0 || alarms_.empty()) return;
  const Alarm earliest = *alarms_.begin();
  advance(std::max(earliest.deadline - now(), backends::Duration(0)));
  earliest.waiter->ring_alarm();
}

}  // namespace oipcheck::mocks
