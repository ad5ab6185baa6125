#pragma once

// This function starts a thread for a server, which must go on when the system has none to give.

#include <system_error>
#include <thread>

#include "backends/tensor/status.h"

namespace oipcheck {

// The caller must join the thread. The error is "unavailable", since a later try may succeed.
template <typename Function>
Result<std::thread> start_thread(Function work) {
  try {
    return std::thread(std::move(work));
  } catch (const std::system_error& error) {
    return unavailable("the server cannot start another thread: {}", error.code().message());
  }
}

}  // namespace oipcheck
