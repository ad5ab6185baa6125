#pragma once

#include <memory>

#include "backends/memory/device.h"

namespace oipcheck::backends {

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

// These need a GPU. CUDA does not let a process open a handle of its own.
SegmentResult create_cuda_segment(std::size_t size_bytes);
SegmentResult open_cuda_segment(const std::string& handle, std::int64_t gpu);

}  // namespace oipcheck::backends
