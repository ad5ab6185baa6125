// An instance's loop is its one thread. That runs the tasks that are posted to it, and between them takes a
// turn at the model's queue. The thread starts when it is first needed, so a model that is never asked costs
// none.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "backends/models/model.h"
#include "mocks/engine/clock.h"

namespace oipcheck::mocks {

// It is thread-safe.
class InstanceLoop final : public backends::InstanceThread {
 public:
  // It returns when to take the next turn at the latest.
  using TakeTurn = std::function<std::optional<Instant>()>;

  // The clock must last until close().
  InstanceLoop(Clock& clock, std::string name) : clock_(clock), waiter_(clock.make_waiter(std::move(name))) {}
  ~InstanceLoop() override { close(); }

  void post(std::function<void()> task, backends::Duration delay) override;
  using InstanceThread::post;
  backends::Duration now() const override { return clock_.now(); }
  std::shared_ptr<void> hold_clock() override { return clock_.begin_activity(); }

  void set_turn(TakeTurn take_turn);
  Status start();
  // Makes it take another turn, if it has started.
  void wake();
  // From now on, no task waits out its delay.
  void hurry();
  // The tasks that are waiting now are due at once. Later ones keep their delays.
  void end_present_delays();
  // Ends the thread, and drops all tasks, later ones too. Do not call it from that thread.
  void close();

 private:
  void work();
  Status start_if_needed();

  Clock& clock_;
  std::mutex mutex_;
  std::unique_ptr<Waiter> waiter_;
  TakeTurn take_turn_;
  std::multimap<Instant, std::function<void()>> tasks_;
  bool hurries_ = false;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace oipcheck::mocks
