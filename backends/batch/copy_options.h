#pragma once

#include <cstddef>
#include <cstdint>

namespace oipcheck::backends {

// The baseline is Triton's: one call for each piece, and a staged run crosses the bus whole.
enum class Strategy : std::uint8_t { kTuned, kBaseline };

// With an event, a batch does not wait for work that others queue on the stream after it.
enum class Completion : std::uint8_t { kStream, kEvent };

// On the stream, host memory is read only after the work queued before the batch, which may be filling it.
enum class HostCopies : std::uint8_t { kAtOnce, kOnStream };

struct CopyOptions {
  Strategy strategy = Strategy::kTuned;
  Completion completion = Completion::kStream;
  HostCopies host_copies = HostCopies::kAtOnce;
  std::size_t chunk_bytes = std::size_t{4} << 20;  // The most that the tuned strategy stages in one block.

  bool tuned() const { return strategy == Strategy::kTuned; }
  bool all_on_stream() const { return host_copies == HostCopies::kOnStream; }
  bool operator==(const CopyOptions&) const = default;
};

}  // namespace oipcheck::backends
