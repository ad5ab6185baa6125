// A race is two pieces of work that nothing orders, and that use the same byte, which at least one of them
// writes. It does not matter in which order they happen to run here.
#pragma once

#include "backends/cudart/runtime.h"

namespace oipcheck::backends::cudart {

// A Footprint is the bytes that one piece of work has used.
class Footprint {
 public:
  void add(std::uintptr_t address, std::size_t size_bytes, bool writes);
  void add(ConstView bytes, bool writes) {
    add(reinterpret_cast<std::uintptr_t>(bytes.data), bytes.size, writes);
  }

  // Returns the address of a byte on which the two race.
  std::optional<std::uintptr_t> conflict_with(const Footprint& other) const;

 private:
  // Each range is a start and an end. No two of them touch.
  using Ranges = std::map<std::uintptr_t, std::uintptr_t>;

  static std::optional<std::uintptr_t> common_byte(const Ranges& first, const Ranges& second);

  Ranges reads_;
  Ranges writes_;
};

// These two are about the work that a queue is running now. Hold the runtime's mutex.

// Says whether the work's footprint can matter, which is seldom.
bool may_race(SimulatedQueues::QueueId queue);

// Reports a race with work that has run, and keeps the footprint for the unordered work that has yet to.
void check_races(SimulatedQueues::QueueId queue, Footprint footprint, std::function<std::string()> describe);

}  // namespace oipcheck::backends::cudart
