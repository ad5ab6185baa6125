#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "mocks/engine/clock.h"

namespace oipcheck::mocks {

struct Candidate {
  std::int64_t rows = 1;
  std::string_view batch_key;
  Instant arrival{0};
};

struct BatchChoice {
  std::size_t count = 0;           // How many candidates, from the front, go now.
  std::optional<Instant> wake_at;  // If none does: when waiting must end.
};

// Triton's dynamic batching rule, for candidates in the order to serve them. Requests are never split, and
// the first that cannot join closes the batch.
BatchChoice choose_batch(std::span<const Candidate> queue, const backends::BatchPolicy& policy, Instant now);

}  // namespace oipcheck::mocks
