#pragma once

#include <memory>

#include "backends/memory/memory.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends {

// This is the size of a cudaIpcMemHandle_t.
inline constexpr std::size_t kIpcHandleBytes = 64;

// Memory that another process can reach. Every access is checked against its present size.
class SharedSegment {
 public:
  virtual ~SharedSegment() = default;

  // What the other process needs to open it: a POSIX key, or a CUDA handle.
  virtual const std::string& handle() const = 0;
  virtual std::size_t size_bytes() const = 0;

  Status check_range(std::size_t offset, std::size_t length) const;
  Result<std::string> read(std::size_t offset, std::size_t length) const;
  Status write(std::size_t offset, std::string_view bytes) const;

 protected:
  virtual Status copy_out(std::size_t offset, View to) const = 0;
  virtual Status copy_in(ConstView from, std::size_t offset) const = 0;
};

using SegmentResult = Result<std::unique_ptr<SharedSegment>>;

// A new one has a key of its own, is open to this user alone, and is removed with its owner.
SegmentResult create_system_segment(std::size_t size_bytes);
SegmentResult open_system_segment(const std::string& key);

}  // namespace oipcheck::backends
