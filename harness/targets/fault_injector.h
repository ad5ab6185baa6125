#pragma once

#include <mutex>

#include "fixtures/format/case.h"

namespace oipcheck {

// Injects one step's faults at a time into an engine, and watches its device calls. Thread-safe.
class FaultInjector {
 public:
  explicit FaultInjector(Device& device) : monitors_{MonitoredDevice(device), MonitoredDevice(device)} {}

  Device& input_device() { return monitors_.inputs; }
  Device& output_device() { return monitors_.outputs; }

  void restart(const Faults& faults);

  // Each fault of the model strikes the first batched output that has its name.
  void tamper(Tensor& output);

  // Since the restart:
  PerPath<DeviceLog> device_calls() const { return {monitors_.inputs.log(), monitors_.outputs.log()}; }
  std::vector<std::string> why_faults_never_struck() const;

 private:
  PerPath<MonitoredDevice> monitors_;
  mutable std::mutex mutex_;
  std::vector<OutputFault> waiting_;
  std::vector<std::string> misfits_;
};

}  // namespace oipcheck
