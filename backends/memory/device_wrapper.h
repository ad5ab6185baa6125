#pragma once

#include "backends/memory/device.h"

namespace oipcheck::backends {

// Passes everything on to another device, which must outlive it.
class DeviceWrapper : public Device {
 public:
  explicit DeviceWrapper(Device& inner) : inner_(inner) {}

  DeviceKind kind() const override { return inner_.kind(); }
  int gpu_count() const override { return inner_.gpu_count(); }
  std::unique_ptr<Stream> create_stream() override { return inner_.create_stream(); }
  void recycle(View block) override { inner_.recycle(block); }
  SegmentResult create_segment(std::size_t size_bytes) override { return inner_.create_segment(size_bytes); }
  std::vector<std::string> audit() override { return inner_.audit(); }

 protected:
  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    return inner_.allocate(location, size_bytes);
  }

  SegmentResult open_segment_on(const std::string& handle, int gpu) override {
    return inner_.open_segment(handle, gpu);
  }

 private:
  Device& inner_;
};

}  // namespace oipcheck::backends
