#include "harness/targets/timed_cancellation.h"

#include "transport/wrappers/giving_up.h"

namespace oipcheck::harness {

TimedCancellation::TimedCancellation(mocks::Job& job, mocks::Clock& clock, backends::Duration time,
                                     bool counts_real_time, std::stop_source client)
    : clock_(clock), client_(std::move(client)), waiter_(clock.make_waiter("")) {
  watch_.emplace(std::exchange(job.cancellation, for_the_engine_.get_token()),
                 [this] { pass_on_cancellation(); });
  job.done = [this, done = std::move(job.done)](Result<InferResponse> response) {
    note_answer();
    done(std::move(response));
  };
  // The clock then waits for the thread to set its alarm.
  waiter_->wake();
  simulated_timer_ = std::jthread([this, deadline = clock.now() + time] { count_down(deadline); });
  if (!counts_real_time) return;
  const std::scoped_lock lock(mutex_);
  real_timer_ = transport::stop_after(time, client_);
}

TimedCancellation::~TimedCancellation() {
  std::unique_lock lock(mutex_);
  on_change_.wait(lock, [this] { return is_answered_; });
}

void TimedCancellation::count_down(mocks::Instant deadline) {
  // A mock that has been told to misbehave may never pass the cancellation on.
  constexpr std::chrono::seconds kLongestWay(10);
  waiter_->wait(std::nullopt);
  std::unique_lock lock(mutex_);
  while (!is_answered_ && clock_.now() < deadline) {
    lock.unlock();
    waiter_->wait(deadline);
    lock.lock();
  }
  if (!is_answered_) {
    lock.unlock();
    client_.request_stop();
    lock.lock();
    on_change_.wait_for(lock, kLongestWay, [this] { return is_answered_ || engine_has_heard_; });
  }
  waiter_.reset();
}

void TimedCancellation::note_answer() {
  const std::scoped_lock lock(mutex_);
  is_answered_ = true;
  real_timer_.request_stop();
  if (waiter_) waiter_->wake();
  on_change_.notify_all();
}

void TimedCancellation::pass_on_cancellation() {
  for_the_engine_.request_stop();
  const std::scoped_lock lock(mutex_);
  engine_has_heard_ = true;
  on_change_.notify_all();
}

}  // namespace oipcheck::harness
