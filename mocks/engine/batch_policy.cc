#include "mocks/engine/batch_policy.h"

#include <algorithm>

namespace oipcheck::mocks {

BatchChoice choose_batch(std::span<const Candidate> queue, const backends::BatchPolicy& policy, Instant now) {
  if (queue.empty()) return {};
  const std::int64_t largest_preferred =
      policy.preferred_rows.empty() ? policy.max_rows : policy.preferred_rows.back();
  std::size_t fitting = 0;
  std::size_t preferred = 0;
  std::int64_t rows = 0;
  for (const Candidate& next : queue) {
    if (fitting > 0) {
      if (preferred == 0 && rows + next.rows > largest_preferred) preferred = fitting;
      if (rows + next.rows > policy.max_rows || next.batch_key != queue.front().batch_key) break;
    }
    rows += next.rows;
    ++fitting;
    if (std::ranges::binary_search(policy.preferred_rows, rows)) preferred = fitting;
  }

  if (policy.enough_rows && rows >= *policy.enough_rows) return {.count = fitting};
  const Instant deadline =
      std::ranges::min(queue.first(fitting), {}, &Candidate::arrival).arrival + policy.max_delay;
  const bool overdue = policy.max_delay > backends::Duration(0) && now >= deadline;
  if (preferred > 0 && !overdue) return {.count = preferred};
  const bool cannot_grow = fitting < queue.size() || rows >= largest_preferred;
  if (cannot_grow || now >= deadline) return {.count = fitting};
  return {.wake_at = deadline};
}

}  // namespace oipcheck::mocks
