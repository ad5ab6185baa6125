// These are the API's functions that launch a kernel, and those that nvcc makes of <<<...>>>.
#include "backends/cudart/modules.h"
#include "backends/cudart/queued_calls.h"
#include "backends/cudart/races.h"
#include "backends/cudart/regions.h"
#include "backends/cudart/streams.h"
#include "backends/ptx/interpreter.h"
#include "backends/tensor/datatype.h"
#include "backends/tensor/text.h"

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier, performance-no-int-to-ptr)
namespace oipcheck::backends::cudart {
namespace {

// So many take the interpreter some ten seconds.
constexpr std::uint64_t kMaxInstructions = 2'000'000'000;

// A kernel that has asked for it may have so much on compute capability 9.0.
constexpr std::size_t kMaxSharedBytes = std::size_t{227} << 10;

struct Configuration {
  Dim3 grid;
  Dim3 block;
  std::size_t shared_bytes;
  StreamHandle stream;
};

// The arguments of one launch may hold another.
thread_local std::vector<Configuration> pushed_configurations;

// This is the start of cudaFuncAttributes.
struct FunctionAttributes {
  std::size_t shared_bytes = 0;
  std::size_t constant_bytes = 0;
  std::size_t local_bytes = 0;
  int max_threads = 0;
  int registers = 0;
  int ptx_architecture = 0;
  int binary_architecture = 0;
};

bool is_within(const ptx::Dimensions& sizes, const std::array<int, 3>& limits) {
  return std::ranges::equal(sizes, limits,
                            [](std::int64_t size, int limit) { return size >= 1 && size <= limit; });
}

std::string format_point(const ptx::Dimensions& point) {
  if (point[1] == 0 && point[2] == 0) return std::to_string(point[0]);
  return fmt::format("({},{},{})", point[0], point[1], point[2]);
}

// This is one launch, from its call until it has run.
class QueuedKernel : public std::enable_shared_from_this<QueuedKernel> {
 public:
  QueuedKernel(LoadedKernel kernel, ptx::Launch launch, const Stream& stream)
      : kernel_(std::move(kernel)), launch_(std::move(launch)), gpu_(stream.gpu), queue_(stream.queue) {
    launch_.variables = kernel_.variables;
    launch_.open_window = std::bind_front(&QueuedKernel::open_window, this);
  }
  QueuedKernel(const QueuedKernel&) = delete;
  QueuedKernel& operator=(const QueuedKernel&) = delete;
  ~QueuedKernel() = default;

  std::string describe() const {
    return fmt::format("the kernel {}, from {}", kernel_.name, origin_.describe(kernel_.name));
  }

  // Until it runs, a kernel is taken to use the memory that its arguments point to.
  std::vector<ConstView> pointed_to() const {
    std::vector<ConstView> bytes;
    for (const std::string& argument : launch_.arguments) {
      if (argument.size() == sizeof(void*))
        bytes.push_back({reinterpret_cast<const char*>(load<std::uintptr_t>(argument)), 1});
    }
    std::erase_if(bytes, [](ConstView byte) { return !find_region(byte.data); });
    return bytes;
  }

  // Call it without the mutex.
  void run() {
    std::unique_lock lock(runtime().mutex);
    if (runtime().sticky_error != Error::kSuccess) return;
    CudaListener* const listener = runtime().listener;
    if (may_race(queue_))
      launch_.on_access = [this](const ptx::Access& access) {
        footprint_.add(access.address, access.size_bytes, access.writes);
      };
    lock.unlock();
    if (listener != nullptr) listener->on_kernel(kernel_.name, true);
    const std::optional<ptx::Stop> stop = ptx::run_kernel(*kernel_.code, launch_);
    if (listener != nullptr) listener->on_kernel(kernel_.name, false);
    lock.lock();
    if (stop) runtime().sticky_error = report(*stop);
    if (!stop && launch_.on_access)
      check_races(queue_, std::move(footprint_), [self = shared_from_this()] { return self->describe(); });
  }

 private:
  std::optional<ptx::Window> open_window(const ptx::Access& access) {
    const std::scoped_lock lock(runtime().mutex);
    const ConstView used{reinterpret_cast<const char*>(access.address), access.size_bytes};
    const std::string_view verb = access.writes ? "writes" : "reads";
    const std::optional<Region> region = find_region(used.data);
    const Location location = region ? region->view.location : kCpu;
    if (!region) {
      refusal_ = {CudaMisuse::kBadAccess,
                  fmt::format("{} an address that is in no block of GPU or pinned memory", verb)};
    } else if (std::optional<CudaReport> fault = check_use(*region, used, access.writes)) {
      refusal_ = *std::move(fault);
    } else if (location == kCpu) {
      refusal_ = {CudaMisuse::kBadAccess,
                  fmt::format("{} {}, which a GPU cannot reach", verb, region->title())};
    } else if (location.on_gpu() && location.gpu != gpu_ && !runtime().peers.contains({gpu_, location.gpu})) {
      refusal_ = {CudaMisuse::kWrongGpu,
                  fmt::format("runs on GPU {} and {} {}, with no peer access", gpu_, verb, region->title())};
    } else {
      return ptx::Window{reinterpret_cast<std::uintptr_t>(region->view.data), region->view.size,
                         region->bytes};
    }
    return std::nullopt;
  }

  Error report(const ptx::Stop& stop) const {
    using Cause = ptx::Stop::Cause;
    if (stop.cause == Cause::kUnsupported)
      return runtime().refuse(
          fmt::format("the kernel {} cannot be simulated, since it has {}", kernel_.name, stop.what));
    const auto fail = [&](const CudaReport& fault, Error error) {
      const std::string text =
          fmt::format("thread {} of block {} {}\nit belongs to {}", format_point(stop.thread),
                      format_point(stop.block), fault.text, describe());
      return runtime().report(fault.misuse, text, error);
    };
    const std::string bytes = count_of(stop.access.size_bytes, "byte");
    if (stop.cause == Cause::kRefused) return fail(refusal_, Error::kIllegalAddress);
    if (stop.cause == Cause::kMisaligned)
      return fail(
          {CudaMisuse::kBadAccess, fmt::format("uses {} at an address that is not aligned to them", bytes)},
          Error::kMisalignedAddress);
    if (stop.cause == Cause::kTrap)
      return fail({CudaMisuse::kBadAccess, "fails an assertion, or traps"}, Error::kLaunchFailure);
    return fail({CudaMisuse::kBadAccess, fmt::format("uses {} outside its local variables", bytes)},
                Error::kIllegalAddress);
  }

  LoadedKernel kernel_;
  ptx::Launch launch_;
  int gpu_;
  SimulatedQueues::QueueId queue_;
  Origin origin_ = here();
  CudaReport refusal_;
  Footprint footprint_;
};

Error check_gpu(const QueuedKernel& kernel, const Stream& stream) {
  const ThreadState& thread = this_thread();
  if (stream.gpu != thread.gpu) {
    const std::string text = fmt::format("GPU {} is current, but a stream of GPU {} was given to {}",
                                         thread.gpu, stream.gpu, kernel.describe());
    return runtime().report(CudaMisuse::kWrongGpu, text, Error::kInvalidResourceHandle);
  }
  if (thread.has_chosen_gpu || thread.gpu == thread.expected_gpu) return Error::kSuccess;
  const std::string text = fmt::format("the instance is on GPU {}, but with no cudaSetDevice, GPU {} runs {}",
                                       thread.expected_gpu, thread.gpu, kernel.describe());
  return runtime().report(CudaMisuse::kWrongGpu, text, Error::kSuccess);
}

Error launch_kernel(const void* function, Dim3 grid, Dim3 block, void** arguments, std::size_t shared_bytes,
                    StreamHandle handle) {
  Stream* stream = find_stream(handle);
  if (stream == nullptr) return Error::kInvalidResourceHandle;
  LoadedKernel kernel;
  if (const Error error = find_kernel(function, kernel); error != Error::kSuccess) return error;
  ptx::Launch launch{.grid = {grid.x, grid.y, grid.z},
                     .block = {block.x, block.y, block.z},
                     .max_instructions = kMaxInstructions};
  // Programs launch an empty grid for an empty tensor, and it does no harm that this fails.
  if (std::ranges::count(launch.grid, 0) + std::ranges::count(launch.block, 0) > 0)
    return Error::kInvalidConfiguration;
  const auto max_threads = std::min<std::uint64_t>(kernel.code->max_threads, kMaxThreadsInABlock);
  if (!is_within(launch.grid, kMaxGridSize) || !is_within(launch.block, kMaxBlockSize) ||
      block.x * block.y * block.z > max_threads || shared_bytes > kMaxSharedBytes) {
    const std::string text = fmt::format(
        "{} is too large for the kernel {}, whose blocks may have {} threads: it has {}x{}x{} blocks of "
        "{}x{}x{}, with {} of shared memory",
        here().describe(kernel.name), kernel.name, max_threads, grid.x, grid.y, grid.z, block.x, block.y,
        block.z, count_of(shared_bytes, "byte"));
    return runtime().report(CudaMisuse::kInvalidCall, text, Error::kInvalidConfiguration);
  }
  for (const ptx::Kernel::Parameter& parameter : kernel.code->parameters)
    launch.arguments.emplace_back(static_cast<const char*>(*arguments++), parameter.size_bytes);

  const auto queued = std::make_shared<QueuedKernel>(std::move(kernel), std::move(launch), *stream);
  if (const Error error = check_gpu(*queued, *stream); error != Error::kSuccess) return error;
  const Point done = submit(*stream, {.run = [queued] { queued->run(); },
                                      .writes = queued->pointed_to(),
                                      .describe = [queued] { return queued->describe(); }});
  if (stream = find_stream(handle); stream != nullptr) stream->last_kernel = done;
  return Error::kSuccess;
}

}  // namespace

Error cudaLaunchKernel(const void* function, Dim3 grid, Dim3 block, void** arguments,
                       std::size_t shared_bytes, StreamHandle stream) {
  return api_call(__func__,
                  [&] { return launch_kernel(function, grid, block, arguments, shared_bytes, stream); });
}

OIP_CUDA_API Error cudaFuncGetAttributes(void* attributes, const void* function) {
  // The whole of cudaFuncAttributes has so many bytes.
  constexpr std::size_t kSize = 144;
  return api_call(__func__, [&] {
    if (attributes == nullptr) return Error::kInvalidValue;
    LoadedKernel kernel;
    if (const Error error = find_kernel(function, kernel); error != Error::kSuccess) return error;
    std::fill_n(static_cast<char*>(attributes), kSize, '\0');
    return give(static_cast<FunctionAttributes*>(attributes),
                {.max_threads = static_cast<int>(kernel.code->max_threads),
                 .ptx_architecture = kernel.module->architecture,
                 .binary_architecture = kernel.module->architecture});
  });
}

// The attributes are about shared memory and caches, which change no result here.
OIP_CUDA_API Error cudaFuncSetAttribute(const void* /*function*/, int /*attribute*/, int /*value*/) {
  return api_call(__func__, [] { return Error::kSuccess; });
}

// Only the number of threads limits the blocks here.
OIP_CUDA_API Error cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* /*function*/,
                                                                 int threads) {
  return api_call(__func__, [&] {
    if (threads < 1) return Error::kInvalidValue;
    return give(blocks, std::min(kMaxThreadsOnAMultiprocessor / threads, kMaxBlocksOnAMultiprocessor));
  });
}

OIP_CUDA_API Error cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                          int threads) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads);
}

OIP_CUDA_API unsigned __cudaPushCallConfiguration(Dim3 grid, Dim3 block, std::size_t shared_bytes,
                                                  StreamHandle stream) {
  pushed_configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

OIP_CUDA_API Error __cudaPopCallConfiguration(Dim3* grid, Dim3* block, std::size_t* shared_bytes,
                                              StreamHandle* stream) {
  if (pushed_configurations.empty()) return Error::kMissingConfiguration;
  const Configuration last = pushed_configurations.back();
  pushed_configurations.pop_back();
  *grid = last.grid;
  *block = last.block;
  *shared_bytes = last.shared_bytes;
  *stream = last.stream;
  return Error::kSuccess;
}

// CUDA 13 launches by a kernel's handle, which here is its address on the host.
OIP_CUDA_API Error __cudaGetKernel(const void** kernel, const void* function) {
  return give(kernel, function);
}

OIP_CUDA_API Error __cudaLaunchKernel(const void* kernel, Dim3 grid, Dim3 block, void** arguments,
                                      std::size_t shared_bytes, StreamHandle stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier, performance-no-int-to-ptr)
