#include "transport/endpoint/interruption.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

namespace oipcheck::transport {
namespace {

std::atomic<int> caught_signal = 0;

void on_signal(int number) { caught_signal = number; }

}  // namespace

void catch_interruptions() {
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction action{};
    // A shell has its background jobs ignore SIGINT.
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler == SIG_IGN) continue;
    action.sa_handler = on_signal;
    action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
    sigaction(number, &action, nullptr);
  }
}

bool interrupted() { return caught_signal != 0; }

Status check_not_interrupted() {
  if (!interrupted()) return {};
  return unavailable("the run was interrupted by {}", caught_signal == SIGINT ? "SIGINT" : "SIGTERM");
}

bool pause_unless(std::chrono::milliseconds time, const std::function<bool()>& is_cancelled) {
  for (; time.count() > 0 && !is_cancelled(); time -= kInterruptionPoll)
    std::this_thread::sleep_for(std::min(time, kInterruptionPoll));
  return !is_cancelled();
}

void pass_on_interruption() {
  if (interrupted()) std::raise(caught_signal);
}

}  // namespace oipcheck::transport
