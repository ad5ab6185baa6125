#include <cuda_fp16.h>

#include "backends/cudart/test_kernels.h"

namespace oipcheck::backends::test_kernels {
namespace {

__constant__ float bias = 100;

template <typename Signed, typename Unsigned>
__global__ void integer_kernel(const Unsigned* left, const Unsigned* right, Unsigned* results) {
  results[blockIdx.x * blockDim.x + threadIdx.x] =
      integer_function<Signed>(threadIdx.x, left[blockIdx.x], right[blockIdx.x]);
}

template <typename Real>
__global__ void float_kernel(const Real* left, const Real* right, Real* results) {
  results[blockIdx.x * blockDim.x + threadIdx.x] =
      float_function(threadIdx.x, left[blockIdx.x], right[blockIdx.x]);
}

__device__ __noinline__ __half2 doubled(float2 pair) {
  const __half2 halves = __float22half2_rn(pair);
  return __hadd2(halves, halves);
}

__global__ void half_kernel(const float2* values, __half2* pairs) {
  pairs[threadIdx.x] = __hadd2(doubled(values[threadIdx.x]), __float2half2_rn(bias));
}

__global__ void sum_kernel(unsigned* sum) {
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
  atomicAdd(sum, (block * blockDim.z + threadIdx.z) * blockDim.x + threadIdx.x);
}

}  // namespace

template <typename Signed, typename Unsigned>
cudaError_t apply_integer_functions(const Unsigned* left, const Unsigned* right, Unsigned* results,
                                    int count) {
  integer_kernel<Signed><<<count, kIntegerFunctions>>>(left, right, results);
  return cudaGetLastError();
}

template <typename Real>
cudaError_t apply_float_functions(const Real* left, const Real* right, Real* results, int count) {
  float_kernel<<<count, kFloatFunctions>>>(left, right, results);
  return cudaGetLastError();
}

template cudaError_t apply_integer_functions<int8_t>(const uint8_t*, const uint8_t*, uint8_t*, int);
template cudaError_t apply_integer_functions<int16_t>(const uint16_t*, const uint16_t*, uint16_t*, int);
template cudaError_t apply_integer_functions<int32_t>(const uint32_t*, const uint32_t*, uint32_t*, int);
template cudaError_t apply_integer_functions<int64_t>(const uint64_t*, const uint64_t*, uint64_t*, int);
template cudaError_t apply_float_functions(const float*, const float*, float*, int);
template cudaError_t apply_float_functions(const double*, const double*, double*, int);

cudaError_t double_as_halves(const float* values, std::uint32_t* pairs, int pair_count) {
  half_kernel<<<1, pair_count>>>(reinterpret_cast<const float2*>(values), reinterpret_cast<__half2*>(pairs));
  return cudaGetLastError();
}

cudaError_t set_bias(float value) { return cudaMemcpyToSymbol(bias, &value, sizeof value); }

cudaError_t sum_thread_numbers(unsigned* sum, cudaStream_t stream) {
  sum_kernel<<<dim3(2, 3), dim3(4, 1, 5), 0, stream>>>(sum);
  return cudaGetLastError();
}

}  // namespace oipcheck::backends::test_kernels
