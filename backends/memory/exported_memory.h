#pragma once

#include "backends/memory/memory.h"
#include "backends/system/descriptor.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends {

// ExportedMemory holds the bytes of a simulated GPU block that other processes of this user can open. They
// lie in a file with no name, which goes when the last of those processes has closed it.
class ExportedMemory {
 public:
  static Result<ExportedMemory> create(std::size_t size_bytes, int gpu);
  // The bytes of the handle may come from a stranger. They open nothing but memory that create() has made.
  static Result<ExportedMemory> open(std::string_view bytes);

  // Says whether a handle claims to be one that this process has made.
  static bool is_from_this_process(std::string_view handle);

  View bytes() const { return mapping_.view(); }
  int gpu() const { return gpu_; }
  const std::string& handle() const { return handle_; }

 private:
  ExportedMemory(Descriptor file, Buffer mapping, int gpu, std::string handle)
      : file_(std::move(file)), mapping_(std::move(mapping)), gpu_(gpu), handle_(std::move(handle)) {}

  Descriptor file_;
  Buffer mapping_;
  int gpu_;
  std::string handle_;
};

}  // namespace oipcheck::backends
