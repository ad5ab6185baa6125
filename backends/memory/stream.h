#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/memory/memory.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends {

struct Copy {
  ConstView from;
  View to;
};

enum class CopyMethod : std::uint8_t {
  // At once, ahead of the queue, from host to host:
  kMemcpy,
  kThreads,
  // Queued:
  kHostFunction,  // From host to host.
  kDma,           // One copy with a GPU at either end.
  kKernel,        // Up to kMaxKernelCopies on a route that kernel_reaches().
};

inline constexpr std::array<std::string_view, 5> kCopyMethodNames{"memcpy", "threads", "host_function", "dma",
                                                                  "kernel"};

inline std::string_view name_of(CopyMethod method) {
  return kCopyMethodNames.at(static_cast<std::size_t>(method));
}
inline bool is_queued(CopyMethod method) { return method >= CopyMethod::kHostFunction; }
inline bool involves_gpu(Location from, Location to) { return from.on_gpu() || to.on_gpu(); }

// A kernel sees its own GPU's memory and pinned memory.
inline bool kernel_reaches(Location from, Location to) {
  return from.on_gpu() ? to == from || to == kPinned : from == kPinned && to.on_gpu();
}

std::size_t total_bytes(std::span<const Copy> copies);

// A point in a stream's queue. Later ones are greater.
using Mark = std::uint64_t;

// Runs queued copies in order. Until a wait has covered a queued copy, both of its buffers must stay alive,
// `from` unchanged and `to` unread. Use from one thread at a time.
class Stream {
 public:
  virtual ~Stream() = default;

  // One call to the device. The copies share a route, are not empty and do not overlap, and each end lies
  // within one allocation. After an error none of them runs.
  Status submit(CopyMethod method, std::span<const Copy> copies);

  // By DMA if it involves a GPU, else at once. It may be empty.
  Status copy(ConstView from, View to);

  // Records an event behind all that is queued.
  virtual Result<Mark> mark() = 0;

  // Waits for the whole queue, or for the part before a mark. After an error from either, no queued copy
  // will run any more, and any of them may not have run.
  virtual Status wait() = 0;
  virtual Status wait_for(Mark mark) = 0;

 protected:
  // The copies suit the method.
  virtual Status start(CopyMethod method, std::span<const Copy> copies) = 0;
};

}  // namespace oipcheck::backends
