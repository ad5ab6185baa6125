#include "backends/memory/stand_in_device.h"

#include <dlfcn.h>

#include "backends/cudart/stand_in.h"
#include "backends/memory/device_wrapper.h"
#include "backends/system/companions.h"

namespace oipcheck::backends {
namespace {

class StandInDevice final : public DeviceWrapper {
 public:
  StandInDevice(std::unique_ptr<Device> cuda, CudaStandIn& stand_in)
      : DeviceWrapper(*cuda), cuda_(std::move(cuda)), stand_in_(stand_in) {}

  DeviceKind kind() const override { return DeviceKind::kStandIn; }

  // A kernel's fault is not to fail the cases that follow.
  std::vector<std::string> audit() override {
    std::vector<std::string> faults = cuda_->audit();
    for (std::string& text : stand_in_.take_reports()) faults.push_back(std::move(text));
    if (!faults.empty()) stand_in_.restart();
    return faults;
  }

 private:
  std::unique_ptr<Device> cuda_;
  CudaStandIn& stand_in_;
};

}  // namespace

Result<std::unique_ptr<Device>> make_stand_in_device() {
  const char* const chosen = std::getenv("OIPCHECK_CUDA_DEVICE_LIBRARY");
  const std::string path = chosen != nullptr ? chosen : companion_path("liboipcheck_cuda_device.so");
  if (!OIPCHECK_HAS_CUDA) return unavailable("this oipcheck was built without the CUDA toolkit");
  OIP_ASSIGN(CudaStandIn* const stand_in, load_cuda_stand_in());
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  const auto make = reinterpret_cast<MakeCudaDevice*>(
      library == nullptr ? nullptr : dlsym(library, "oipcheck_make_cuda_device"));
  if (make == nullptr) return internal_error("oipcheck is not installed whole: {}", dlerror());
  std::unique_ptr<Device> cuda;
  Status status;
  make(cuda, status);
  OIP_TRY(status);
  return {std::make_unique<StandInDevice>(std::move(cuda), *stand_in)};
}

}  // namespace oipcheck::backends
