#pragma once

#include "backends/memory/device.h"

namespace oipcheck::backends {

// Passes everything on to another device, which must outlive it.
class DeviceWrapper : public Device {
 public:
  explicit DeviceWrapper(Device& inner) : inner_(inner) {}

  int gpu_count() const override { return inner_.gpu_count(); }
  std::unique_ptr<Stream> create_stream() override { return inner_.create_stream(); }
  void recycle(View block) override { inner_.recycle(block); }
  std::vector<std::string> audit() override { return inner_.audit(); }

 protected:
  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    return inner_.allocate(location, size_bytes);
  }

 private:
  Device& inner_;
};

}  // namespace oipcheck::backends
