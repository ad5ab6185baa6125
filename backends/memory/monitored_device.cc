#include "backends/memory/monitored_device.h"

namespace oipcheck {

std::string_view name_of(DeviceCall call) {
  static constexpr std::array kNames{"allocation", "copy", "wait"};
  return kNames.at(static_cast<std::size_t>(call));
}

class MonitoredDevice::MonitoredStream final : public Stream {
 public:
  MonitoredStream(MonitoredDevice& device, std::unique_ptr<Stream> inner)
      : device_(device), inner_(std::move(inner)) {}

  // A wait that is to fail still drains the queue, as the contract demands.
  Status wait() override {
    OIP_TRY(inner_->wait());
    return device_.count_call(DeviceCall::kWait);
  }

 private:
  Status start_copy(ConstView from, View to) override {
    OIP_TRY(device_.count_call(DeviceCall::kCopy));
    OIP_TRY(inner_->copy(from, to));
    const std::scoped_lock lock(device_.mutex_);
    device_.copies_.push_back({from.location, to.location, from.size});
    return {};
  }

  MonitoredDevice& device_;
  std::unique_ptr<Stream> inner_;
};

void MonitoredDevice::restart(std::vector<DeviceFault> faults) {
  const std::scoped_lock lock(mutex_);
  call_counts_ = {};
  faults_ = std::move(faults);
  copies_.clear();
}

std::vector<CopyRecord> MonitoredDevice::copies() const {
  const std::scoped_lock lock(mutex_);
  return copies_;
}

std::vector<DeviceFault> MonitoredDevice::unused_faults() const {
  const std::scoped_lock lock(mutex_);
  return faults_;
}

Result<std::unique_ptr<Stream>> MonitoredDevice::create_stream() {
  OIP_ASSIGN(auto inner, inner_.create_stream());
  return std::unique_ptr<Stream>(std::make_unique<MonitoredStream>(*this, std::move(inner)));
}

Result<Buffer> MonitoredDevice::allocate_block(Location location, std::size_t size_bytes) {
  OIP_TRY(count_call(DeviceCall::kAllocation));
  return inner_.allocate(location, size_bytes);
}

Status MonitoredDevice::count_call(DeviceCall call) {
  const std::scoped_lock lock(mutex_);
  const std::size_t nth = ++call_counts_.at(static_cast<std::size_t>(call));
  if (std::erase(faults_, DeviceFault{call, nth}) == 0) return {};
  return internal_error("injected fault: {} {} failed", name_of(call), nth);
}

}  // namespace oipcheck
