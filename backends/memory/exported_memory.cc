#include "backends/memory/exported_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <random>

#include "backends/memory/shared_segment.h"
#include "backends/tensor/datatype.h"

namespace oipcheck::backends {
namespace {

constexpr std::array<char, 16> kSignature{"oipcheck-sim-v1"};

struct IpcHandle {
  std::array<char, 16> signature = kSignature;
  std::uint64_t secret = 0;  // It is part of the file's name, so a handle cannot be guessed.
  std::int32_t process = 0;
  std::int32_t descriptor = 0;
  std::int32_t gpu = 0;
  std::array<char, 28> unused{};
};

static_assert(sizeof(IpcHandle) == kIpcHandleBytes);

std::optional<IpcHandle> read_handle(std::string_view bytes) {
  if (bytes.size() != kIpcHandleBytes) return std::nullopt;
  const auto handle = load<IpcHandle>(bytes);
  if (handle.signature != kSignature || handle.gpu < 0 || handle.gpu >= kMaxGpus) return std::nullopt;
  return handle;
}

std::string file_name_of(const IpcHandle& handle) {
  return fmt::format("oipcheck-gpu-{:016x}", handle.secret);
}

Result<Buffer> map_shared(const Descriptor& file, std::size_t size_bytes) {
  void* const address = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return internal_error("cannot map shared GPU memory: {}", last_system_error());
  return Buffer({static_cast<char*>(address), size_bytes}, [=] { munmap(address, size_bytes); });
}

}  // namespace

Result<ExportedMemory> ExportedMemory::create(std::size_t size_bytes, int gpu) {
  std::random_device random;
  IpcHandle handle{
      .secret = std::uniform_int_distribution<std::uint64_t>()(random), .process = getpid(), .gpu = gpu};
  Descriptor file(memfd_create(file_name_of(handle).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  handle.descriptor = file.get();
  // A file that shrank would crash whoever has mapped it.
  if (file.get() < 0 || ftruncate(file.get(), static_cast<off_t>(size_bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0)
    return internal_error("cannot share GPU memory: {}", last_system_error());
  OIP_ASSIGN(Buffer mapping, map_shared(file, size_bytes));
  std::string bytes;
  store(handle, bytes);
  return ExportedMemory(std::move(file), std::move(mapping), gpu, std::move(bytes));
}

Result<ExportedMemory> ExportedMemory::open(std::string_view bytes) {
  const std::optional<IpcHandle> handle = read_handle(bytes);
  if (!handle)
    return invalid_argument("the handle is not one of the simulated device; a GPU's needs --device cuda");
  const Status unknown = invalid_argument("the handle names no memory that is shared on this machine");
  // O_PATH holds on to the file without opening it, so that its name can be checked first.
  const std::string theirs = fmt::format("/proc/{}/fd/{}", handle->process, handle->descriptor);
  const Descriptor held(::open(theirs.c_str(), O_PATH | O_CLOEXEC));
  const std::string ours = fmt::format("/proc/self/fd/{}", held.get());
  std::error_code error;
  if (std::filesystem::read_symlink(ours, error) != fmt::format("/memfd:{} (deleted)", file_name_of(*handle)))
    return unknown;
  Descriptor file(::open(ours.c_str(), O_RDWR | O_CLOEXEC));
  const int seals = fcntl(file.get(), F_GET_SEALS);
  struct stat facts{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file.get(), &facts) != 0) return unknown;
  OIP_ASSIGN(Buffer mapping, map_shared(file, facts.st_size));
  return ExportedMemory(std::move(file), std::move(mapping), handle->gpu, std::string(bytes));
}

bool ExportedMemory::is_from_this_process(std::string_view handle) {
  const std::optional<IpcHandle> read = read_handle(handle);
  return read && read->process == getpid();
}

}  // namespace oipcheck::backends
