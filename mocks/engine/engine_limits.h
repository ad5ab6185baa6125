#pragma once

#include <cstddef>

namespace oipcheck::mocks {

// For each model. They hold whatever its configuration says.
struct EngineLimits {
  std::size_t waiting_requests = 10'000;
  std::size_t live_sequences = 10'000;
};

}  // namespace oipcheck::mocks
