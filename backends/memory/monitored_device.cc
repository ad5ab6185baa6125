#include "backends/memory/monitored_device.h"

#include <algorithm>

namespace oipcheck::backends {

std::string_view name_of(DeviceCall call) {
  static constexpr std::array kNames{"allocation", "copy", "wait"};
  return kNames.at(static_cast<std::size_t>(call));
}

class MonitoredDevice::MonitoredStream final : public Stream {
 public:
  MonitoredStream(MonitoredDevice& device, std::unique_ptr<Stream> inner)
      : device_(device), inner_(std::move(inner)) {}

  Result<Mark> mark() override { return inner_->mark(); }

  Status wait() override {
    OIP_TRY(count_wait());
    return inner_->wait();
  }

  Status wait_for(Mark mark) override {
    OIP_TRY(count_wait());
    return inner_->wait_for(mark);
  }

 private:
  // A wait that is to fail still drains the queue, as the contract demands.
  Status count_wait() {
    Status status = device_.count_call(DeviceCall::kWait);
    if (!status.ok()) OIP_TRY(inner_->wait());
    return status;
  }

  Status start(CopyMethod method, std::span<const Copy> copies) override {
    OIP_TRY(device_.count_call(DeviceCall::kCopy));
    if (!is_queued(method) || !device_.next_wait_fails()) OIP_TRY(inner_->submit(method, copies));
    const std::scoped_lock lock(device_.mutex_);
    device_.copies_.push_back({method, copies.front().from.location, copies.front().to.location,
                               total_bytes(copies), copies.size()});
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

DeviceLog MonitoredDevice::log() const {
  const std::scoped_lock lock(mutex_);
  return {copies_, calls_of(DeviceCall::kAllocation), calls_of(DeviceCall::kWait)};
}

std::vector<DeviceFault> MonitoredDevice::unused_faults() const {
  const std::scoped_lock lock(mutex_);
  return faults_;
}

std::unique_ptr<Stream> MonitoredDevice::create_stream() {
  return std::make_unique<MonitoredStream>(*this, DeviceWrapper::create_stream());
}

Result<Buffer> MonitoredDevice::allocate_block(Location location, std::size_t size_bytes) {
  OIP_TRY(count_call(DeviceCall::kAllocation));
  return DeviceWrapper::allocate_block(location, size_bytes);
}

Status MonitoredDevice::count_call(DeviceCall call) {
  const std::scoped_lock lock(mutex_);
  const std::size_t nth = ++call_counts_.at(static_cast<std::size_t>(call));
  if (std::erase(faults_, DeviceFault{call, nth}) == 0) return {};
  return internal_error("injected fault: {} {} failed", name_of(call), nth);
}

bool MonitoredDevice::next_wait_fails() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count(faults_, DeviceFault{DeviceCall::kWait, calls_of(DeviceCall::kWait) + 1}) > 0;
}

}  // namespace oipcheck::backends
