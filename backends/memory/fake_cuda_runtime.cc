#include "backends/memory/fake_cuda_runtime.h"

#include <gtest/gtest.h>

#include <cstring>
#include <list>
#include <mutex>

#include "backends/memory/launch_copy_kernel.h"
#include "backends/memory/simulated_memory.h"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
struct CUstream_st {
  int gpu = 0;
  std::vector<std::function<void()>> work;
  std::size_t done = 0;

  void run_until(std::size_t position) {
    while (done < position) std::exchange(work[done++], nullptr)();
  }
};

struct CUevent_st {
  int gpu = 0;
  cudaStream_t stream = nullptr;
  std::size_t position = 0;
};

namespace oipcheck::backends {
namespace {

struct Runtime {
  std::mutex mutex;
  std::vector<std::string> calls;
  std::size_t failing_call = 0;
  SimulatedMemory memory;
  std::map<const char*, View> blocks;
  std::list<CUstream_st> streams;
  std::list<CUevent_st> events;
} runtime;

thread_local int current_gpu = 0;

// What fails to be freed or waited for is gone all the same, so `action` is then told and still runs.
cudaError_t call_regardless(const char* name, const std::function<void(bool fails)>& action) {
  const std::scoped_lock lock(runtime.mutex);
  runtime.calls.emplace_back(name);
  const bool fails = runtime.calls.size() == runtime.failing_call;
  action(fails);
  return fails ? cudaErrorUnknown : cudaSuccess;
}

cudaError_t call(const char* name, const std::function<void()>& action) {
  return call_regardless(name, [&](bool fails) {
    if (!fails) action();
  });
}

char* allocate(Location location, std::size_t size) {
  const View view = *runtime.memory.allocate(location, size);
  runtime.blocks[view.data] = view;
  return view.data;
}

cudaError_t release(const char* name, void* data, MemoryType type) {
  return call_regardless(name, [&](bool /*fails*/) {
    EXPECT_EQ(runtime.blocks.extract(static_cast<char*>(data)).mapped().location.type, type) << name;
    runtime.memory.free(static_cast<char*>(data));
  });
}

// Where the bytes really are. Throws if they cross the end of an allocation.
View locate(const void* address, std::size_t size) {
  const char* const data = static_cast<const char*>(address);
  const auto after = runtime.blocks.upper_bound(data);
  const bool known = after != runtime.blocks.begin() && data < std::prev(after)->second.end();
  const auto view =
      runtime.memory.resolve(ConstView{data, size, known ? std::prev(after)->second.location : kCpu});
  if (!view.ok()) throw std::logic_error(view.status().message());
  return *view;
}

char* locate_for_kernel(const char* address, std::size_t size, int gpu) {
  const View view = locate(address, size);
  EXPECT_TRUE(view.location == kPinned || view.location == Location(MemoryType::kGpu, gpu))
      << "a kernel on GPU " << gpu << " touched " << name_of(view.location);
  return view.data;
}

template <typename Handle>
void destroy(std::list<Handle>& handles, const Handle* handle) {
  EXPECT_EQ(handles.remove_if([&](const Handle& live) { return &live == handle; }), 1);
}

}  // namespace

void fake_cuda::restart(std::size_t failing_call) {
  runtime.calls.clear();
  runtime.failing_call = failing_call;
  current_gpu = 0;
}

std::vector<std::string> fake_cuda::calls() { return runtime.calls; }

std::size_t fake_cuda::live_handles() {
  return runtime.blocks.size() + runtime.streams.size() + runtime.events.size();
}

cudaError_t launch_copy_kernel(const CopyTable& table, cudaStream_t stream) {
  return call("cudaLaunchKernel", [&] {
    EXPECT_EQ(stream->gpu, current_gpu) << "a kernel was launched on another GPU's stream";
    stream->work.emplace_back([located = table, gpu = stream->gpu]() mutable {
      for (CopyTable::Entry& entry : std::span(located.entries, located.count)) {
        entry.from = locate_for_kernel(entry.from, entry.size, gpu);
        entry.to = locate_for_kernel(entry.to, entry.size, gpu);
      }
      run_copy_kernel_on_host(located);
    });
  });
}

}  // namespace oipcheck::backends

using oipcheck::backends::call;
using oipcheck::backends::call_regardless;
using oipcheck::backends::current_gpu;
using oipcheck::backends::locate;
using oipcheck::backends::MemoryType;
using oipcheck::backends::runtime;

const char* cudaGetErrorString(cudaError_t /*error*/) { return "fake failure"; }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "cudaErrorUnknown"; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* /*properties*/, int /*gpu*/) { return cudaErrorNoDevice; }

cudaError_t cudaGetDeviceCount(int* count) {
  return call(__func__, [&] { *count = 2; });
}

cudaError_t cudaGetDevice(int* gpu) {
  return call(__func__, [&] { *gpu = current_gpu; });
}

cudaError_t cudaSetDevice(int gpu) {
  return call(__func__, [&] { current_gpu = gpu; });
}

cudaError_t cudaMalloc(void** data, size_t size) {
  return call(__func__, [&] { *data = oipcheck::backends::allocate({MemoryType::kGpu, current_gpu}, size); });
}

cudaError_t cudaHostAlloc(void** data, size_t size, unsigned /*flags*/) {
  return call(__func__, [&] { *data = oipcheck::backends::allocate(oipcheck::backends::kPinned, size); });
}

cudaError_t cudaFree(void* data) { return oipcheck::backends::release(__func__, data, MemoryType::kGpu); }
cudaError_t cudaFreeHost(void* data) {
  return oipcheck::backends::release(__func__, data, MemoryType::kPinned);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return call(__func__, [&] { *stream = &runtime.streams.emplace_back(CUstream_st{current_gpu}); });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call_regardless(__func__, [&](bool /*fails*/) {
    EXPECT_EQ(stream->done, stream->work.size()) << "a stream was destroyed with work that nobody waited for";
    oipcheck::backends::destroy(runtime.streams, stream);
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call_regardless(__func__, [&](bool fails) {
    if (fails) stream->done = stream->work.size();
    stream->run_until(stream->work.size());
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call(__func__, [&] { *event = &runtime.events.emplace_back(CUevent_st{current_gpu}); });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call_regardless(__func__,
                         [&](bool /*fails*/) { oipcheck::backends::destroy(runtime.events, event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, [&] {
    EXPECT_EQ(event->gpu, stream->gpu) << "an event was recorded on another GPU's stream";
    *event = {event->gpu, stream, stream->work.size()};
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] { event->stream->run_until(event->position); });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call(__func__, [&] {
    stream->work.emplace_back([recorded = *event] { recorded.stream->run_until(recorded.position); });
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return call(__func__, [&] { stream->work.emplace_back([=] { function(data); }); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call(__func__, [&] {
    // A pageable source is read at once, ahead of the queue.
    const oipcheck::backends::View source = locate(from, size);
    const std::string early =
        source.location == oipcheck::backends::kCpu ? std::string(source.data, size) : "";
    stream->work.emplace_back([=] {
      std::memcpy(locate(to, size).data, early.empty() ? locate(from, size).data : early.data(), size);
    });
  });
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
