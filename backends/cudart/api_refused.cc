// The rest of the API is exported too, so that a library which only mentions such a function still loads.
#include "backends/cudart/runtime.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier)
namespace oipcheck::backends::cudart {
namespace {

Error refuse_call(std::string_view name) {
  return api_call(name, [] { return runtime().refuse("the simulated device lacks " + here().describe()); });
}

}  // namespace

// The stand-in for the driver calls this. A static runtime asks the driver for hundreds of functions, and for
// tables that NVIDIA does not document.
OIP_CUDA_API void oipcheck_refuse_driver() {
  api_call("the CUDA driver", [] {
    return runtime().refuse(
        "the simulated device has no CUDA driver, which a static CUDA runtime and libraries such as cuBLAS "
        "call",
        "run it on a GPU, with --device cuda, or if it uses only the runtime, link that with 'nvcc -cudart "
        "shared' or CUDA::cudart");
  });
}

#define OIP_REFUSE(name) \
  OIP_CUDA_API Error name() { return refuse_call(#name); }
#include "backends/cudart/refused_names.inc"

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
