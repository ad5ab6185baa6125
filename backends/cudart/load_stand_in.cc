#include <dlfcn.h>

#include "backends/cudart/stand_in.h"
#include "backends/memory/simulation.h"
#include "backends/system/companions.h"

namespace oipcheck::backends {
namespace {

// The libraries are loaded globally, so that their functions also win over those of a runtime that a backend
// brings along under another name.
Result<void*> load_globally(const char* name) {
  void* const library = dlopen(companion_path(name).c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return internal_error("oipcheck is not installed whole: {}", dlerror());
  return library;
}

Result<CudaStandIn*> load_libraries() {
  OIP_TRY(load_globally("cuda/libcudart.so.12").status());
  OIP_ASSIGN(void* const library, load_globally("cuda/libcudart.so.13"));
  const auto attach =
      reinterpret_cast<CudaStandIn* (*)(Simulation*)>(dlsym(library, "oipcheck_attach_stand_in"));
  if (attach == nullptr) return internal_error("oipcheck is not installed whole: {}", dlerror());
  return attach(&simulation());
}

}  // namespace

Result<CudaStandIn*> load_cuda_stand_in() {
  static const Result<CudaStandIn*> kStandIn = load_libraries();
  return kStandIn;
}

Status hide_cuda_driver() { return load_globally("cuda/libcuda.so.1").status(); }

}  // namespace oipcheck::backends
