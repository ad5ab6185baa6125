#pragma once

// What a process needs that serves until it is told to stop.

#include <csignal>

namespace oipcheck::harness {

// Returns the signals that stop it, for sigwait(). Call it before any thread starts, so that all have them
// blocked.
sigset_t prepare_to_serve();

// Ends the process as soon as its standard input is closed. A parent that holds the other end of a pipe thus
// takes the process with it, however it dies.
void exit_at_end_of_input();

}  // namespace oipcheck::harness
