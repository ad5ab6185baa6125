#pragma once

// The batch policy decides how many waiting requests run together now, or how long they wait for more. It is
// a plain function that both batchers use.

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
  std::size_t count = 0;           // So many candidates, from the front, go now.
  std::optional<Instant> wake_at;  // If no candidate goes, waiting must end at this time.
};

// Applies Triton's dynamic batching rule to candidates in the order to serve them. Requests are never split,
// and the first that cannot join closes the batch.
BatchChoice choose_batch(std::span<const Candidate> queue, const backends::BatchPolicy& policy, Instant now);

}  // namespace oipcheck::mocks
