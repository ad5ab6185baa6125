#include "harness/targets/fault_injector.h"

#include "backends/tensor/text.h"
#include "backends/triton_host/host_control.h"

namespace oipcheck::harness {

void FaultInjector::restart(const fixtures::Faults& faults) {
  monitors_.inputs.restart(faults.device.inputs);
  monitors_.outputs.restart(faults.device.outputs);
  backends::arm_host(faults.calls);
  const std::scoped_lock lock(mutex_);
  waiting_ = faults.model;
  misfits_.clear();
}

void FaultInjector::tamper(Tensor& output) {
  const std::scoped_lock lock(mutex_);
  const auto fault = std::ranges::find(waiting_, output.name, &backends::OutputFault::output);
  if (fault == waiting_.end()) return;
  if (const Status status = backends::apply_fault(*fault, output); !status.ok())
    misfits_.push_back(fmt::format("it does not fit output {}: {}", cite(output.name), status.message()));
  waiting_.erase(fault);
}

std::vector<std::string> FaultInjector::why_faults_never_struck() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> reasons = misfits_;
  for (const auto& [path, monitor] :
       {std::pair("inputs", &monitors_.inputs), {"outputs", &monitors_.outputs}}) {
    for (const backends::DeviceFault& fault : monitor->unused_faults())
      reasons.push_back(fmt::format("the {} had no {} number {}", path, name_of(fault.call), fault.nth));
  }
  for (const backends::OutputFault& fault : waiting_)
    reasons.push_back("no batch had an output " + cite(fault.output));
  for (const backends::CallFault& fault : backends::faults_that_never_struck())
    reasons.push_back(fmt::format("no backend library called {} so often", fault.call));
  return reasons;
}

}  // namespace oipcheck::harness
