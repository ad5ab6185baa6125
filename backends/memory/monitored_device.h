#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backends/memory/device.h"

namespace oipcheck {

enum class DeviceCall : std::uint8_t { kAllocation, kCopy, kWait };

// "allocation", "copy", "wait"
std::string_view name_of(DeviceCall call);

struct DeviceFault {
  DeviceCall call = DeviceCall::kCopy;
  std::size_t nth = 1;

  bool operator==(const DeviceFault&) const = default;
};

struct CopyRecord {
  Location from;
  Location to;
  std::size_t size_bytes = 0;

  bool operator==(const CopyRecord&) const = default;
};

// Wraps a device, simulated or real, to record its copies and to fail chosen calls.
class MonitoredDevice final : public Device {
 public:
  explicit MonitoredDevice(Device& inner) : inner_(inner) {}

  // Forgets the copies so far and counts calls from one again.
  void restart(std::vector<DeviceFault> faults = {});

  // The copies that were accepted, in order.
  std::vector<CopyRecord> copies() const;

  // The faults whose call has not come.
  std::vector<DeviceFault> unused_faults() const;

  int gpu_count() const override { return inner_.gpu_count(); }
  Result<std::unique_ptr<Stream>> create_stream() override;
  std::vector<std::string> audit() override { return inner_.audit(); }

 private:
  class MonitoredStream;

  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override;
  Status count_call(DeviceCall call);

  Device& inner_;
  mutable std::mutex mutex_;
  std::array<std::size_t, 3> call_counts_{};
  std::vector<DeviceFault> faults_;
  std::vector<CopyRecord> copies_;
};

}  // namespace oipcheck
