#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

namespace oipcheck {

struct Tally {
  std::uint64_t count = 0;
  std::chrono::nanoseconds time{0};

  void add(std::chrono::nanoseconds took) {
    ++count;
    time += took;
  }
};

// Of one version of a model, since it was loaded. A request counts once it has been queued.
struct VersionStatistics {
  std::string name;
  std::string version;
  std::chrono::system_clock::time_point last_request;
  std::uint64_t rows = 0;  // Of the requests that succeeded.
  Tally successes;
  Tally failures;
  Tally queueing;  // Of the requests that succeeded, as is the next.
  Tally computing;
  std::map<std::int64_t, Tally> batches_by_rows;
};

}  // namespace oipcheck
