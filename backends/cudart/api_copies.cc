// These are the API's copies and fills. Each waits for no more than NVIDIA's page "API synchronization
// behavior" promises.
#include <cstring>

#include "backends/cudart/modules.h"
#include "backends/cudart/queued_calls.h"
#include "backends/cudart/races.h"
#include "backends/cudart/regions.h"
#include "backends/cudart/streams.h"

// NOLINTBEGIN(readability-identifier-naming)
namespace oipcheck::backends::cudart {
namespace {

// One end of a copy is `height` rows of `width` bytes, whose starts are `pitch` bytes apart.
struct Rows {
  const void* start = nullptr;
  std::size_t pitch = 0;
  std::size_t width = 0;
  std::size_t height = 1;

  ConstView extent() const { return {static_cast<const char*>(start), pitch * (height - 1) + width}; }
};

Rows one_row(const void* start, std::size_t size) { return {start, size, size}; }

// A call with no stream is synchronous, as far as CUDA's are.
using StreamOrNone = std::optional<StreamHandle>;

bool may_use(const Rows& rows, bool writes, const Origin& origin) {
  const std::optional<Region> region = find_region(rows.start);
  const std::optional<CudaReport> fault = region ? check_use(*region, rows.extent(), writes) : std::nullopt;
  if (fault) runtime().report(fault->misuse, origin.describe() + " " + fault->text, Error::kInvalidValue);
  return !fault && rows.start != nullptr;
}

bool fits_direction(Location from, Location to, CopyKind kind) {
  if (kind == CopyKind::kDefault) return true;
  // Pinned memory can be reached from both sides.
  const auto is_as_named = [](Location location, bool is_named_gpu) {
    return location == kPinned || location.on_gpu() == is_named_gpu;
  };
  return is_as_named(from, kind == CopyKind::kDeviceToHost || kind == CopyKind::kDeviceToDevice) &&
         is_as_named(to, kind == CopyKind::kHostToDevice || kind == CopyKind::kDeviceToDevice);
}

void copy_rows(char* to, std::size_t to_pitch, const char* from, const Rows& rows) {
  for (std::size_t row = 0; row < rows.height; ++row)
    std::memmove(to + row * to_pitch, from + row * rows.pitch, rows.width);
}

void check_races_of(SimulatedQueues::QueueId queue, const Rows& to, const Rows& from, const Origin& origin) {
  if (!may_race(queue)) return;
  Footprint footprint;
  for (const Rows* rows : {&to, &from}) {
    for (std::size_t row = 0; row < rows->height; ++row)
      footprint.add(rows->extent().subview(row * rows->pitch, rows->width), rows == &to);
  }
  check_races(queue, std::move(footprint), [origin] { return origin.describe(); });
}

Work work_of_copy(SimulatedQueues::QueueId queue, const Rows& to, const Rows& from, const Origin& origin,
                  std::shared_ptr<const std::string> staged) {
  Work work{.writes = {to.extent()}, .describe = [origin] { return origin.describe(); }};
  if (!staged) work.reads = {from.extent()};
  work.run = [queue, to, from, origin, staged = std::move(staged)] {
    std::unique_lock lock(runtime().mutex);
    if (runtime().sticky_error != Error::kSuccess) return;
    if (!may_use(to, true, origin) || (!staged && !may_use(from, false, origin))) return;
    check_races_of(queue, to, staged ? Rows{.height = 0} : from, origin);
    char* const target = bytes_at(to.start);
    const char* const source = staged ? staged->data() : bytes_at(from.start);
    lock.unlock();
    copy_rows(target, to.pitch, source, from);
  };
  return work;
}

Error copy(const Rows& to, const Rows& from, CopyKind kind, StreamOrNone given) {
  const StreamHandle handle = given.value_or(StreamHandle::kDefault);
  if (kind < CopyKind::kHostToHost || kind > CopyKind::kDefault) return Error::kInvalidMemcpyDirection;
  if (from.width > from.pitch || to.width > to.pitch) return Error::kInvalidPitchValue;
  if (find_stream(handle) == nullptr) return Error::kInvalidResourceHandle;
  if (from.width == 0 || from.height == 0) return Error::kSuccess;
  const Origin origin = here();
  if (!may_use(to, true, origin) || !may_use(from, false, origin)) return Error::kInvalidValue;
  const Location source = location_of(from.start);
  const Location target = location_of(to.start);
  if (!fits_direction(source, target, kind)) {
    const std::string text = fmt::format("{} copies from {} to {} memory, but names another direction",
                                         origin.describe(), name_of(source), name_of(target));
    return runtime().report(CudaMisuse::kInvalidCall, text, Error::kInvalidValue);
  }

  // A pageable source is read before the call returns, ahead of any host function that is to fill it.
  std::shared_ptr<std::string> staged;
  if (source == kCpu && target.on_gpu()) {
    const auto uses = runtime().gpus->queues.uses_of(from.extent());
    if (!given || std::ranges::any_of(uses, &SimulatedQueues::Use::writes))
      runtime().wait(end_of(*find_stream(handle)));
    staged = std::make_shared<std::string>(from.extent().data, from.extent().size);
  }
  Stream* const stream = find_stream(handle);
  if (stream == nullptr) return Error::kInvalidResourceHandle;
  const Point done = submit(*stream, work_of_copy(stream->queue, to, from, origin, staged));
  const bool stays_on_the_host = !source.on_gpu() && !target.on_gpu();
  const bool stays_on_gpus = source.on_gpu() && target.on_gpu();
  if (stays_on_the_host || (!given && !staged && !stays_on_gpus)) runtime().wait(done);
  return Error::kSuccess;
}

Error copy(const void* to, const void* from, std::size_t size, CopyKind kind, StreamOrNone stream) {
  return copy(one_row(to, size), one_row(from, size), kind, stream);
}

Error copy_between_gpus(const void* to, int to_gpu, const void* from, int from_gpu, std::size_t size,
                        StreamOrNone stream) {
  if (!is_a_gpu(to_gpu) || !is_a_gpu(from_gpu)) return Error::kInvalidDevice;
  if (stream) return copy(to, from, size, CopyKind::kDefault, stream);
  // The plain call comes after all work of the three GPUs, and before all that follows there.
  const std::set<int> gpus{this_thread().gpu, to_gpu, from_gpu};
  Stream& own = *find_stream(StreamHandle::kDefault);
  for (const int gpu : gpus) submit(own, {.after = ends_of_streams(gpu)});
  const Error error = copy(to, from, size, CopyKind::kDefault, stream);
  const Point done = end_of(own);
  for (const int gpu : gpus) runtime().barriers.at(gpu) = done;
  return error;
}

Error fill(void* to, int value, std::size_t size, StreamOrNone given) {
  Stream* const stream = find_stream(given.value_or(StreamHandle::kDefault));
  if (stream == nullptr) return Error::kInvalidResourceHandle;
  if (size == 0) return Error::kSuccess;
  const Origin origin = here();
  const Rows rows = one_row(to, size);
  const Location target = location_of(to);
  if (!may_use(rows, true, origin) || target == kCpu) return Error::kInvalidValue;
  const auto run = [=, queue = stream->queue] {
    const std::scoped_lock lock(runtime().mutex);
    if (runtime().sticky_error != Error::kSuccess || !may_use(rows, true, origin)) return;
    check_races_of(queue, rows, {.height = 0}, origin);
    std::memset(bytes_at(to), value, size);
  };
  const Point done = submit(
      *stream, {.run = run, .writes = {rows.extent()}, .describe = [origin] { return origin.describe(); }});
  if (!given && target == kPinned) runtime().wait(done);
  return Error::kSuccess;
}

Error copy_to_symbol(const void* symbol, const void* from, std::size_t size, std::size_t offset,
                     CopyKind kind, StreamOrNone stream) {
  View variable;
  if (const Error error = find_variable(symbol, variable); error != Error::kSuccess) return error;
  if (offset > variable.size) return Error::kInvalidValue;
  return copy(variable.data + offset, from, size, kind, stream);
}

Error copy_from_symbol(void* to, const void* symbol, std::size_t size, std::size_t offset, CopyKind kind,
                       StreamOrNone stream) {
  View variable;
  if (const Error error = find_variable(symbol, variable); error != Error::kSuccess) return error;
  if (offset > variable.size) return Error::kInvalidValue;
  return copy(to, variable.data + offset, size, kind, stream);
}

}  // namespace

Error cudaMemcpy(void* to, const void* from, std::size_t size, CopyKind kind) {
  return api_call(__func__, [&] { return copy(to, from, size, kind, std::nullopt); });
}

Error cudaMemcpyAsync(void* to, const void* from, std::size_t size, CopyKind kind, StreamHandle stream) {
  return api_call(__func__, [&] { return copy(to, from, size, kind, stream); });
}

Error cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                   std::size_t width, std::size_t height, CopyKind kind) {
  return api_call(__func__, [&] {
    return copy({to, to_pitch, width, height}, {from, from_pitch, width, height}, kind, std::nullopt);
  });
}

Error cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                        std::size_t width, std::size_t height, CopyKind kind, StreamHandle stream) {
  return api_call(__func__, [&] {
    return copy({to, to_pitch, width, height}, {from, from_pitch, width, height}, kind, stream);
  });
}

OIP_CUDA_API Error cudaMemcpyPeer(void* to, int to_gpu, const void* from, int from_gpu, std::size_t size) {
  return api_call(__func__,
                  [&] { return copy_between_gpus(to, to_gpu, from, from_gpu, size, std::nullopt); });
}

OIP_CUDA_API Error cudaMemcpyPeerAsync(void* to, int to_gpu, const void* from, int from_gpu, std::size_t size,
                                       StreamHandle stream) {
  return api_call(__func__, [&] { return copy_between_gpus(to, to_gpu, from, from_gpu, size, stream); });
}

Error cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t size, std::size_t offset,
                         CopyKind kind) {
  return api_call(__func__, [&] { return copy_to_symbol(symbol, from, size, offset, kind, std::nullopt); });
}

Error cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t size, std::size_t offset,
                              CopyKind kind, StreamHandle stream) {
  return api_call(__func__, [&] { return copy_to_symbol(symbol, from, size, offset, kind, stream); });
}

Error cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t size, std::size_t offset,
                           CopyKind kind) {
  return api_call(__func__, [&] { return copy_from_symbol(to, symbol, size, offset, kind, std::nullopt); });
}

Error cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t size, std::size_t offset,
                                CopyKind kind, StreamHandle stream) {
  return api_call(__func__, [&] { return copy_from_symbol(to, symbol, size, offset, kind, stream); });
}

Error cudaMemset(void* to, int value, std::size_t size) {
  return api_call(__func__, [&] { return fill(to, value, size, std::nullopt); });
}

Error cudaMemsetAsync(void* to, int value, std::size_t size, StreamHandle stream) {
  return api_call(__func__, [&] { return fill(to, value, size, stream); });
}

}  // namespace oipcheck::backends::cudart
// NOLINTEND(readability-identifier-naming)
