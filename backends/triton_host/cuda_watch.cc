#include "backends/triton_host/cuda_watch.h"

#include "backends/memory/simulated_memory.h"

namespace oipcheck::backends {
namespace {

std::string_view rule_of(CudaMisuse misuse) {
  switch (misuse) {
    case CudaMisuse::kUnfinishedWork:
      return "backend.cuda-finished";
    case CudaMisuse::kHostAccess:
      return "backend.host-access";
    case CudaMisuse::kBadAccess:
      return "backend.cuda-bounds";
    case CudaMisuse::kFreedInUse:
      return "backend.freed-in-use";
    case CudaMisuse::kFreedWithoutWait:
      return "backend.waits-before-free";
    case CudaMisuse::kRace:
      return "backend.stream-order";
    case CudaMisuse::kInvalidCall:
      return "backend.cuda-calls";
    case CudaMisuse::kWrongGpu:
      return "backend.current-gpu";
    case CudaMisuse::kLeak:
      break;
  }
  return "backend.cuda-freed";
}

Status report_breach(const CudaReport& report) { return host().breach(rule_of(report.misuse), report.text); }

class HostListener final : public CudaListener {
 public:
  int on_call(std::string_view name) override {
    constexpr int kErrorMemoryAllocation = 2;
    constexpr int kErrorUnknown = 999;
    const std::scoped_lock lock(host().mutex);
    host().current_call = name;
    host().emit({HostEvent::Kind::kCall, std::string(name)});
    if (host().injected_fault().ok()) return 0;
    return std::ranges::count(kCudaAllocations, name) > 0 ? kErrorMemoryAllocation : kErrorUnknown;
  }

  void on_misuse(const CudaReport& report) override {
    // The fault may have come from within the host, under its mutex. The process is about to end in any case.
    std::unique_lock lock(host().mutex, std::try_to_lock);
    if (!lock.owns_lock() && report.misuse != CudaMisuse::kHostAccess) lock.lock();
    static_cast<void>(report_breach(report));
  }

  void on_unsupported(const std::string& text) override {
    const std::scoped_lock lock(host().mutex);
    host().emit({HostEvent::Kind::kNotSimulated, "CUDA", text});
  }

  void on_kernel(const std::string& name, bool is_running) override {
    const std::scoped_lock lock(host().mutex);
    host().emit({HostEvent::Kind::kKernel, is_running ? name : ""});
  }
};

}  // namespace

char cuda_poison() { return static_cast<char>(kFreshPoison + host().settings.poison_round); }

Status watch_cuda(const Device& device) {
  if (device.kind() == DeviceKind::kCuda) return {};
  // The host's own copies would be taken for the backend's.
  if (device.kind() == DeviceKind::kStandIn) {
    const Status refusal = invalid_argument("a backend library needs --device sim or cuda");
    HostListener().on_unsupported(refusal.message());
    return refusal;
  }
  static HostListener& listener = *new HostListener();
  OIP_ASSIGN(CudaStandIn* const stand_in, load_cuda_stand_in());
  OIP_TRY(hide_cuda_driver());
  stand_in->listen(&listener);
  stand_in->watch_host_accesses();
  const std::scoped_lock lock(host().mutex);
  host().cuda = stand_in;
  stand_in->set_poison(cuda_poison());
  return {};
}

Status end_loan(GuardedBuffer& buffer, CudaMisuse misuse, std::string_view event) {
  const std::optional<CudaReport> report = buffer.end_loan(misuse, event);
  return report ? report_breach(*report) : Status();
}

void audit_cuda() {
  if (host().cuda == nullptr) return;
  for (const CudaReport& leak : host().cuda->take_leaks()) static_cast<void>(report_breach(leak));
  host().cuda->restart();
}

bool run_cuda_at_once(bool at_once) {
  const std::scoped_lock lock(host().mutex);
  if (host().cuda != nullptr) host().cuda->run_at_once(at_once);
  return host().cuda != nullptr;
}

}  // namespace oipcheck::backends
