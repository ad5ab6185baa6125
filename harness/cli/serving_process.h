#pragma once

// What a process needs that serves until it is told to stop.

#include <csignal>

namespace oipcheck::harness {

// Returns the signals that stop it, for sigwait(). Call it before any thread starts, so that all have them
// blocked.
sigset_t prepare_to_serve();

}  // namespace oipcheck::harness
