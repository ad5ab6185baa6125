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

// The clock's lock guards all of it. A wake() sets an alarm at once, so the clock cannot jump while work
// passes from one thread to another.
class SimulatedClock::SimulatedWaiter final : public Waiter {
 public:
  SimulatedWaiter(SimulatedClock& clock, std::string name, std::uint64_t number)
      : clock_(clock), name_(std::move(name)), number_(number) {}

  ~SimulatedWaiter() override {
    const std::scoped_lock lock(clock_.mutex_);
    clear_alarm();
    if (is_awake()) clock_.awake_ = nullptr;
    clock_.wake_next();
  }

  void wait(std::optional<Instant> deadline) override {
    std::unique_lock lock(clock_.mutex_);
    if (!woken_) {
      if (deadline) set_alarm(*deadline);
      if (is_awake()) clock_.awake_ = nullptr;
      clock_.wake_next();
    }
    on_wake_.wait(lock, [this] { return is_awake(); });
    woken_ = false;
  }

  void wake() override {
    const std::scoped_lock lock(clock_.mutex_);
    if (std::exchange(woken_, true) || is_awake()) return;
    set_alarm(clock_.now());
    clock_.wake_next();
  }

  // The caller holds the lock.
  void ring_alarm() {
    clear_alarm();
    clock_.awake_ = this;
    on_wake_.notify_one();
  }

 private:
  bool is_awake() const { return clock_.awake_ == this; }

  void set_alarm(Instant deadline) {
    clear_alarm();
    alarm_ = Alarm{deadline, name_, number_, this};
    clock_.alarms_.insert(*alarm_);
  }

  void clear_alarm() {
    if (alarm_) clock_.alarms_.erase(*alarm_);
    alarm_.reset();
  }

  SimulatedClock& clock_;
  const std::string name_;
  const std::uint64_t number_;
  std::condition_variable on_wake_;
  std::optional<Alarm> alarm_;
  bool woken_ = false;
};

class SimulatedClock::SimulatedActivity final : public Activity {
 public:
  explicit SimulatedActivity(SimulatedClock& clock) : clock_(clock) {
    const std::scoped_lock lock(clock_.mutex_);
    ++clock_.activity_count_;
  }
  ~SimulatedActivity() override {
    const std::scoped_lock lock(clock_.mutex_);
    --clock_.activity_count_;
    clock_.wake_next();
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

void SimulatedClock::wake_next() {
  if (awake_ != nullptr || alarms_.empty()) return;
  const Alarm earliest = *alarms_.begin();
  if (earliest.deadline > now() && activity_count_ > 0) return;
  advance(std::max(earliest.deadline - now(), backends::Duration(0)));
  earliest.waiter->ring_alarm();
}

}  // namespace oipcheck::mocks
