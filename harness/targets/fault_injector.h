#pragma once

#include <mutex>

#include "fixtures/format/case.h"

namespace oipcheck::harness {

// Injects one step's faults at a time into an engine, and watches its device calls. Thread-safe.
class FaultInjector {
 public:
  explicit FaultInjector(backends::Device& device)
      : monitors_{backends::MonitoredDevice(device), backends::MonitoredDevice(device)} {}

  backends::Device& input_device() { return monitors_.inputs; }
  backends::Device& output_device() { return monitors_.outputs; }

  void restart(const fixtures::Faults& faults);

  // Each fault of the model strikes the first batched output that has its name.
  void tamper(Tensor& output);

  // Since the restart:
  fixtures::PerPath<backends::DeviceLog> device_calls() const {
    return {monitors_.inputs.log(), monitors_.outputs.log()};
  }
  std::vector<std::string> why_faults_never_struck() const;

 private:
  fixtures::PerPath<backends::MonitoredDevice> monitors_;
  mutable std::mutex mutex_;
  std::vector<backends::OutputFault> waiting_;
  std::vector<std::string> misfits_;
};

}  // namespace oipcheck::harness
