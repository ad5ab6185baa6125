// These are the API's functions that fetch and name errors.
#include <algorithm>

#include "backends/cudart/runtime.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace oipcheck::backends::cudart {
namespace {

struct ErrorText {
  Error error;
  const char* name;
  const char* text;
};

constexpr auto kErrorTexts = std::to_array<ErrorText>({
    {Error::kSuccess, "cudaSuccess", "no error"},
    {Error::kInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {Error::kMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    {Error::kInvalidConfiguration, "cudaErrorInvalidConfiguration", "the grid or the block has a wrong size"},
    {Error::kInvalidPitchValue, "cudaErrorInvalidPitchValue", "a row is wider than its pitch"},
    {Error::kInvalidSymbol, "cudaErrorInvalidSymbol", "no such device variable"},
    {Error::kInvalidMemcpyDirection, "cudaErrorInvalidMemcpyDirection", "no such direction of a copy"},
    {Error::kInsufficientDriver, "cudaErrorInsufficientDriver", "the driver is older than the runtime"},
    {Error::kMissingConfiguration, "cudaErrorMissingConfiguration", "a kernel was called with no grid"},
    {Error::kInvalidDeviceFunction, "cudaErrorInvalidDeviceFunction", "no such kernel"},
    {Error::kNoDevice, "cudaErrorNoDevice", "no GPU"},
    {Error::kInvalidDevice, "cudaErrorInvalidDevice", "no such GPU"},
    {Error::kDeviceUninitialized, "cudaErrorDeviceUninitialized", "a process cannot open its own handle"},
    {Error::kNoKernelImageForDevice, "cudaErrorNoKernelImageForDevice",
     "the kernel was not built for this GPU"},
    {Error::kInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid handle"},
    {Error::kNotReady, "cudaErrorNotReady", "the work has not finished"},
    {Error::kIllegalAddress, "cudaErrorIllegalAddress", "a kernel used an illegal address"},
    {Error::kPeerAccessAlreadyEnabled, "cudaErrorPeerAccessAlreadyEnabled", "peer access is on already"},
    {Error::kPeerAccessNotEnabled, "cudaErrorPeerAccessNotEnabled", "peer access is off"},
    {Error::kHostMemoryAlreadyRegistered, "cudaErrorHostMemoryAlreadyRegistered",
     "the memory is pinned already"},
    {Error::kHostMemoryNotRegistered, "cudaErrorHostMemoryNotRegistered", "the memory is not registered"},
    {Error::kMisalignedAddress, "cudaErrorMisalignedAddress", "a kernel used a misaligned address"},
    {Error::kLaunchFailure, "cudaErrorLaunchFailure", "a kernel failed"},
    {Error::kNotPermitted, "cudaErrorNotPermitted", "a host function may not call CUDA"},
    {Error::kNotSupported, "cudaErrorNotSupported", "the simulated device cannot do this"},
    {Error::kUnknown, "cudaErrorUnknown", "unknown error"},
});

const ErrorText& text_of(Error error) {
  const auto* const found = std::ranges::find(kErrorTexts, error, &ErrorText::error);
  return found == kErrorTexts.end() ? kErrorTexts.back() : *found;
}

}  // namespace

OIP_CUDA_API const char* cudaGetErrorName(Error error) { return text_of(error).name; }
OIP_CUDA_API const char* cudaGetErrorString(Error error) { return text_of(error).text; }

OIP_CUDA_API Error cudaPeekAtLastError() {
  const std::scoped_lock lock(runtime().mutex);
  return runtime().sticky_error == Error::kSuccess ? this_thread().last_error : runtime().sticky_error;
}

OIP_CUDA_API Error cudaGetLastError() {
  const Error error = cudaPeekAtLastError();
  this_thread().last_error = Error::kSuccess;
  return error;
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming)
