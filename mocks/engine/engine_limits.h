#pragma once

// These limits bound what clients can make the engine keep. They apply to each model, whatever its
// configuration says.

#include <cstddef>

namespace oipcheck::mocks {

struct EngineLimits {
  std::size_t waiting_requests = 10'000;
  std::size_t live_sequences = 10'000;
  std::size_t cache_bytes = std::size_t{64} << 20;
};

}  // namespace oipcheck::mocks
