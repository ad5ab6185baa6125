#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <vector>

#include "backends/memory/device_wrapper.h"

namespace oipcheck::backends {

enum class DeviceCall : std::uint8_t { kAllocation, kCopy, kWait };

// "allocation", "copy", "wait"
std::string_view name_of(DeviceCall call);

struct DeviceFault {
  DeviceCall call = DeviceCall::kCopy;
  std::size_t nth = 1;

  bool operator==(const DeviceFault&) const = default;
};

// One call, which may move many pieces.
struct CopyRecord {
  CopyMethod method = CopyMethod::kMemcpy;
  Location from;
  Location to;
  std::size_t size_bytes = 0;
  std::size_t pieces = 1;

  bool operator==(const CopyRecord&) const = default;
};

struct DeviceLog {
  std::vector<CopyRecord> copies;  // Those that were accepted, in order.
  std::size_t allocations = 0;
  std::size_t waits = 0;
};

// Wraps a device, simulated or real, to count its calls and to fail chosen ones. The copies queued since
// the wait before a failing one never run, so code that ignores the failure gets wrong bytes on any device.
class MonitoredDevice final : public DeviceWrapper {
 public:
  using DeviceWrapper::DeviceWrapper;

  // Forgets the calls so far and counts from one again.
  void restart(std::vector<DeviceFault> faults = {});

  DeviceLog log() const;

  // The faults whose call has not come.
  std::vector<DeviceFault> unused_faults() const;

  std::unique_ptr<Stream> create_stream() override;

 private:
  class MonitoredStream;

  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override;
  Status count_call(DeviceCall call);
  bool next_wait_fails() const;
  std::size_t calls_of(DeviceCall call) const { return call_counts_.at(static_cast<std::size_t>(call)); }

  mutable std::mutex mutex_;
  std::array<std::size_t, 3> call_counts_{};
  std::vector<DeviceFault> faults_;
  std::vector<CopyRecord> copies_;
};

}  // namespace oipcheck::backends
