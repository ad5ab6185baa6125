#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "backends/memory/stream.h"

namespace oipcheck::backends {

inline constexpr char kFreshPoison = '\xcd';
inline constexpr char kFreedPoison = '\xdd';

// The simulated device's blocks. Not thread-safe.
class SimulatedMemory {
 public:
  // The view of a GPU block points to addresses that fault when touched.
  Result<View> allocate(Location location, std::size_t size_bytes);

  // Keeps the block for a while, poisoned, so that a late write to it can be seen.
  void free(const char* address);

  // The same copy, between the places where its bytes really are. Each end must lie within one
  // block of the memory that it claims, or be pageable memory from elsewhere.
  Result<Copy> resolve(const Copy& copy) const;
  Result<View> resolve(ConstView view) const;

  // Writes to freed blocks since the last audit, and the blocks still alive.
  std::vector<std::string> audit();

 private:
  struct Block {
    View view;         // What the owner sees.
    Buffer storage;    // Where the bytes are.
    Buffer addresses;  // For a GPU block: what `view` points to.
  };

  void release_oldest_freed();

  std::map<const char*, Block> blocks_;
  std::deque<const char*> freed_;
  std::size_t freed_bytes_ = 0;
  std::vector<std::string> faults_;
};

}  // namespace oipcheck::backends
