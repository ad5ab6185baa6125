// These are the API's functions that allocate, free, describe and share memory.
#include <cstring>

#include "backends/cudart/queued_calls.h"
#include "backends/cudart/races.h"
#include "backends/cudart/regions.h"
#include "backends/cudart/streams.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace oipcheck::backends::cudart {
namespace {

// A program may reserve gigabytes that it never uses, and those are to cost nothing.
constexpr std::size_t kMaxPoisonedBytes = std::size_t{256} << 20;

using Kind = Allocation::Kind;

Location current_gpu() { return {MemoryType::kGpu, this_thread().gpu}; }

std::size_t free_bytes_in(Location location) {
  std::size_t used = 0;
  for (const auto& [address, allocation] : runtime().allocations) {
    if (allocation.view.location == location) used += allocation.view.size;
  }
  return kGpuMemoryBytes - std::min(used, kGpuMemoryBytes);
}

Error allocate(void** address, std::size_t size, Kind kind, Location location) {
  if (address == nullptr) return Error::kInvalidValue;
  if (size == 0) return give(address, nullptr);
  if (size > free_bytes_in(location)) return Error::kMemoryAllocation;
  const Result<View> view =
      runtime().gpus->memory.allocate(&runtime(), location, size, runtime().poison, kMaxPoisonedBytes);
  if (!view.ok()) return Error::kMemoryAllocation;
  runtime().allocations[view->data] = {{here()}, kind, *view};
  return give(address, view->data);
}

// Returns nothing, and makes a report, unless a live allocation of one of these kinds starts at the address.
std::optional<Allocation> allocation_to_free(const void* address, std::initializer_list<Kind> kinds) {
  const auto found = runtime().allocations.find(address);
  if (found != runtime().allocations.end() && std::ranges::count(kinds, found->second.kind) > 0)
    return found->second;
  const std::optional<Region> region = find_region(address);
  const bool is_freed =
      region &&
      (region->is_freed || (region->allocation != nullptr && region->allocation->kind == Kind::kBeingFreed));
  const std::string given =
      is_freed ? "memory that has been freed"
               : "an address that it cannot free, in " + (region ? region->title() : "pageable memory");
  runtime().report(is_freed ? CudaMisuse::kFreedInUse : CudaMisuse::kInvalidCall,
                   here().describe() + " was given " + given, Error::kInvalidValue);
  return std::nullopt;
}

void end_allocation(const void* address) {
  const auto entry = runtime().allocations.extract(address);
  if (entry && entry.mapped().kind != Kind::kRegistered)
    runtime().gpus->memory.free(entry.mapped().view.data);
}

// Reports the first of the queued uses of a block that is being freed, and returns them all.
std::vector<SimulatedQueues::Use> report_uses(const Allocation& allocation, const Origin& freer,
                                              CudaMisuse misuse) {
  std::vector<SimulatedQueues::Use> uses = runtime().gpus->queues.uses_of(allocation.view);
  if (!uses.empty() && uses.front().describe && runtime().sticky_error == Error::kSuccess) {
    const std::string text =
        fmt::format("{} freed {} memory while it was still to be used by {}", freer.describe(),
                    name_of(allocation.view.location), uses.front().describe());
    runtime().report(misuse, text, Error::kSuccess);
  }
  return uses;
}

void free_without_a_wait(const Allocation& allocation, const Origin& freer) {
  for (const SimulatedQueues::Use& use : report_uses(allocation, freer, CudaMisuse::kFreedInUse))
    runtime().gpus->queues.cancel(use.point);
  end_allocation(allocation.view.data);
}

// The manual says that these calls may wait, and real drivers do. So the work that may use the block runs,
// which includes every kernel, since that may reach the block through a pointer in memory.
Error free_after_a_wait(std::string_view call, const void* address, std::initializer_list<Kind> kinds) {
  return api_call_regardless(call, [&](bool /*fails*/) {
    if (address == nullptr) return Error::kSuccess;
    const std::optional<Allocation> allocation = allocation_to_free(address, kinds);
    if (!allocation) return Error::kInvalidValue;
    if (allocation->kind == Kind::kStreamOrdered) {
      free_without_a_wait(*allocation, here());
      return Error::kSuccess;
    }
    std::vector<Point> points;
    for (const SimulatedQueues::Use& use : report_uses(*allocation, here(), CudaMisuse::kFreedWithoutWait))
      points.push_back(use.point);
    for (const auto& [handle, stream] : runtime().streams) points.push_back(stream.last_kernel);
    for (const Point point : points) runtime().wait(point);
    end_allocation(address);
    return Error::kSuccess;
  });
}

// This is the driver's function. Its error numbers are 0 for success and 500 for "not found".
int get_address_range(const void** start, std::size_t* size, const void* address) {
  const std::optional<SimulatedMemory::Block> block = runtime().gpus->memory.find(address);
  if (!block || block->is_freed || !contains(block->view, address)) return 500;
  give(start, block->view.data);
  give(size, block->view.size);
  return 0;
}

Error find_driver_function(std::string_view call, std::string_view name, void** function, int* outcome) {
  return api_call(call, [&] {
    if (name != "cuMemGetAddressRange")
      return runtime().refuse(fmt::format("the simulated device lacks the driver's function {}", name));
    give(outcome, 0);
    return give(function, reinterpret_cast<void*>(&get_address_range));
  });
}

}  // namespace

OIP_CUDA_API Error cudaMalloc(void** address, std::size_t size) {
  return api_call(__func__, [&] { return allocate(address, size, Kind::kDevice, current_gpu()); });
}

OIP_CUDA_API Error cudaMallocPitch(void** address, std::size_t* pitch, std::size_t width,
                                   std::size_t height) {
  constexpr std::size_t kRowAlignment = 512;
  return api_call(__func__, [&] {
    if (pitch == nullptr) return Error::kInvalidValue;
    if (width > kGpuMemoryBytes || (width > 0 && height > kGpuMemoryBytes / width))
      return Error::kMemoryAllocation;
    *pitch = (width + kRowAlignment - 1) / kRowAlignment * kRowAlignment;
    return allocate(address, *pitch * height, Kind::kDevice, current_gpu());
  });
}

// Managed memory is pinned memory here, which the CPU and every GPU can reach.
OIP_CUDA_API Error cudaMallocManaged(void** address, std::size_t size, unsigned /*flags*/) {
  return api_call(__func__, [&] { return allocate(address, size, Kind::kManaged, kPinned); });
}

OIP_CUDA_API Error cudaMallocHost(void** address, std::size_t size) {
  return api_call(__func__, [&] { return allocate(address, size, Kind::kPinned, kPinned); });
}

OIP_CUDA_API Error cudaHostAlloc(void** address, std::size_t size, unsigned /*flags*/) {
  return api_call(__func__, [&] { return allocate(address, size, Kind::kPinned, kPinned); });
}

Error cudaMallocAsync(void** address, std::size_t size, StreamHandle stream) {
  return api_call(__func__, [&] {
    const Stream* const found = find_stream(stream);
    if (found == nullptr) return Error::kInvalidResourceHandle;
    return allocate(address, size, Kind::kStreamOrdered, {MemoryType::kGpu, found->gpu});
  });
}

OIP_CUDA_API Error cudaFree(void* address) {
  return free_after_a_wait(__func__, address, {Kind::kDevice, Kind::kManaged, Kind::kStreamOrdered});
}

OIP_CUDA_API Error cudaFreeHost(void* address) {
  return free_after_a_wait(__func__, address, {Kind::kPinned});
}

Error cudaFreeAsync(void* address, StreamHandle stream) {
  return api_call_regardless(__func__, [&](bool /*fails*/) {
    if (address == nullptr) return Error::kSuccess;
    Stream* const found = find_stream(stream);
    if (found == nullptr) return Error::kInvalidResourceHandle;
    const std::optional<Allocation> allocation =
        allocation_to_free(address, {Kind::kDevice, Kind::kStreamOrdered});
    if (!allocation) return Error::kInvalidValue;
    runtime().allocations[address].kind = Kind::kBeingFreed;
    runtime().allocations[address].may_stay = true;
    submit(*found, {[freed = *allocation, origin = here(), queue = found->queue] {
      const std::scoped_lock lock(runtime().mutex);
      Footprint whole;
      whole.add(freed.view, true);
      if (may_race(queue)) check_races(queue, whole, [origin] { return origin.describe(); });
      free_without_a_wait(freed, origin);
    }});
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaHostRegister(void* address, std::size_t size, unsigned /*flags*/) {
  return api_call(__func__, [&] {
    const View view{static_cast<char*>(address), size, kPinned};
    if (address == nullptr || size == 0 || location_of(address).on_gpu()) return Error::kInvalidValue;
    const auto shares_a_byte = [&](const auto& entry) { return overlap(entry.second.view, view); };
    if (location_of(address) == kPinned || std::ranges::any_of(runtime().allocations, shares_a_byte))
      return Error::kHostMemoryAlreadyRegistered;
    runtime().allocations[address] = {{here()}, Kind::kRegistered, view};
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaHostUnregister(void* address) {
  std::unique_lock lock(runtime().mutex);
  const bool is_known = runtime().allocations.contains(address);
  lock.unlock();
  if (!is_known) return api_call(__func__, [] { return Error::kHostMemoryNotRegistered; });
  return free_after_a_wait(__func__, address, {Kind::kRegistered});
}

OIP_CUDA_API Error cudaHostGetDevicePointer(void** device_pointer, void* host_pointer, unsigned /*flags*/) {
  return api_call(__func__, [&] {
    return location_of(host_pointer) == kPinned ? give(device_pointer, host_pointer) : Error::kInvalidValue;
  });
}

OIP_CUDA_API Error cudaMemGetInfo(std::size_t* free_bytes, std::size_t* total_bytes) {
  return api_call(__func__, [&] {
    give(free_bytes, free_bytes_in(current_gpu()));
    give(total_bytes, kGpuMemoryBytes);
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaPointerGetAttributes(PointerAttributes* attributes, const void* address) {
  using Type = PointerAttributes::Type;
  constexpr int kNoGpu = -2;
  return api_call(__func__, [&] {
    const std::optional<Region> region = find_region(address);
    if (!region || region->is_freed || region->view.location == kCpu)
      return give(attributes, {Type::kUnregistered, kNoGpu, nullptr, address});
    const Location location = region->view.location;
    if (location.on_gpu()) return give(attributes, {Type::kDevice, location.gpu, address, nullptr});
    const bool is_managed = region->allocation != nullptr && region->allocation->kind == Kind::kManaged;
    return give(attributes, {is_managed ? Type::kManaged : Type::kHost, 0, address, address});
  });
}

// As in CUDA, the handle is that of the whole allocation.
OIP_CUDA_API Error cudaIpcGetMemHandle(IpcMemoryHandle* handle, void* address) {
  return api_call(__func__, [&] {
    const std::optional<SimulatedMemory::Block> block = runtime().gpus->memory.find(address);
    if (handle == nullptr || !block || block->is_freed || !block->view.location.on_gpu())
      return Error::kInvalidValue;
    const Result<std::string> bytes = runtime().gpus->memory.export_block(block->view.data);
    if (!bytes.ok()) return Error::kMemoryAllocation;
    std::ranges::copy(*bytes, handle->bytes.begin());
    return Error::kSuccess;
  });
}

OIP_CUDA_API Error cudaIpcOpenMemHandle(void** address, IpcMemoryHandle handle, unsigned /*flags*/) {
  return api_call(__func__, [&] {
    const std::string_view bytes(handle.bytes.data(), handle.bytes.size());
    if (address == nullptr) return Error::kInvalidValue;
    if (ExportedMemory::is_from_this_process(bytes)) return Error::kDeviceUninitialized;
    const Result<View> view = runtime().gpus->memory.import_block(&runtime(), bytes);
    if (!view.ok()) return Error::kInvalidResourceHandle;
    runtime().allocations[view->data] = {{here()}, Kind::kImported, *view};
    runtime().peers.emplace(this_thread().gpu, view->location.gpu);
    return give(address, view->data);
  });
}

OIP_CUDA_API Error cudaIpcCloseMemHandle(void* address) {
  return free_after_a_wait(__func__, address, {Kind::kImported});
}

OIP_CUDA_API Error cudaGetDriverEntryPoint(const char* name, void** function, std::uint64_t /*flags*/,
                                           int* outcome) {
  return find_driver_function(__func__, name, function, outcome);
}

OIP_CUDA_API Error cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                                    std::uint64_t /*flags*/, int* outcome) {
  return find_driver_function(__func__, name, function, outcome);
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming)
