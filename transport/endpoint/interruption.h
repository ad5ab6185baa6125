#pragma once

// An interruption is a SIGINT or SIGTERM during a run. The signal only sets a flag, which everything that
// waits looks at, so that the run can clean up on the server and write its reports. All of this is thread-
// safe.

#include <chrono>
#include <functional>

#include "backends/tensor/status.h"

namespace oipcheck::transport {

// A wait goes at most this long without looking at the flag.
inline constexpr std::chrono::milliseconds kInterruptionPoll(100);

// From now on, the first of each signal sets the flag. A second one ends the program at once.
void catch_interruptions();

bool interrupted();

// Returns an error that names the signal, once there has been one.
Status check_not_interrupted();

// Returns false, and early, once `is_cancelled` says so.
bool pause_unless(std::chrono::milliseconds time, const std::function<bool()>& is_cancelled);

// Ends the program by the signal that it has caught, if any, as a shell expects.
void pass_on_interruption();

}  // namespace oipcheck::transport
