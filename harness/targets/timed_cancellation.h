// This carries out a fixture's `cancel_after` on the simulated clock. The client really cancels, on its own
// wire form, and the clock stands still until the engine has heard of that.
#pragma once

#include <condition_variable>
#include <thread>

#include "mocks/engine/job.h"

namespace oipcheck::harness {

class TimedCancellation {
 public:
  // Call it as the job arrives. `client` makes the client give up. A model that computes for real holds the
  // clock while it does, so for such a model real time must count too.
  TimedCancellation(mocks::Job& job, mocks::Clock& clock, backends::Duration time, bool counts_real_time,
                    std::stop_source client);
  // Waits for the job's answer.
  ~TimedCancellation();

 private:
  void count_down(mocks::Instant deadline);
  void note_answer();
  void pass_on_cancellation();

  mocks::Clock& clock_;
  std::stop_source client_;
  std::stop_source for_the_engine_;
  std::mutex mutex_;
  std::condition_variable on_change_;
  std::unique_ptr<mocks::Waiter> waiter_;
  bool is_answered_ = false;
  bool engine_has_heard_ = false;
  std::optional<mocks::CancellationWatch> watch_;
  std::jthread real_timer_;
  std::jthread simulated_timer_;
};

}  // namespace oipcheck::harness
