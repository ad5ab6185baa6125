#include "backends/memory/shared_segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "backends/system/descriptor.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

Status system_error(std::string_view action, std::string_view key) {
  return invalid_argument("cannot {} shared memory {}: {}", action, cite(key), last_system_error());
}

// It is read and written as a file. A mapping would crash the process if the other side shrank it.
class SystemSegment final : public SharedSegment {
 public:
  SystemSegment(int descriptor, std::string key, bool owned)
      : descriptor_(descriptor), key_(std::move(key)), owned_(owned) {}
  SystemSegment(const SystemSegment&) = delete;
  SystemSegment& operator=(const SystemSegment&) = delete;

  ~SystemSegment() override {
    close(descriptor_);
    if (owned_) shm_unlink(key_.c_str());
  }

  const std::string& handle() const override { return key_; }

  std::size_t size_bytes() const override {
    struct stat facts{};
    return fstat(descriptor_, &facts) == 0 ? facts.st_size : 0;
  }

 private:
  Status copy_out(std::size_t offset, View to) const override {
    return complete(pread(descriptor_, to.data, to.size, static_cast<off_t>(offset)), to.size, "read");
  }

  Status copy_in(ConstView from, std::size_t offset) const override {
    return complete(pwrite(descriptor_, from.data, from.size, static_cast<off_t>(offset)), from.size,
                    "write");
  }

  Status complete(ssize_t moved, std::size_t wanted, std::string_view action) const {
    if (moved >= 0) errno = ENOSPC;
    return std::cmp_equal(moved, wanted) ? Status() : system_error(action, key_);
  }

  int descriptor_;
  std::string key_;
  bool owned_;
};

}  // namespace

Status SharedSegment::check_range(std::size_t offset, std::size_t length) const {
  const std::size_t size = size_bytes();
  if (offset <= size && length <= size - offset) return {};
  return invalid_argument("{} from offset {} reach past the shared memory, which has {}",
                          count_of(length, "byte"), offset, size);
}

Result<std::string> SharedSegment::read(std::size_t offset, std::size_t length) const {
  OIP_TRY(check_range(offset, length));
  std::string bytes(length, '\0');
  OIP_TRY(copy_out(offset, writable_view_of(bytes)));
  return bytes;
}

Status SharedSegment::write(std::size_t offset, std::string_view bytes) const {
  OIP_TRY(check_range(offset, bytes.size()));
  return copy_in(view_of(bytes), offset);
}

SegmentResult create_system_segment(std::size_t size_bytes) {
  const std::string key = fmt::format("/oipcheck-{}-{:08x}", getpid(), std::random_device()());
  const int descriptor = shm_open(key.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return system_error("create", key);
  std::unique_ptr<SharedSegment> segment = std::make_unique<SystemSegment>(descriptor, key, true);
  if (ftruncate(descriptor, static_cast<off_t>(size_bytes)) != 0) return system_error("size", key);
  return segment;
}

SegmentResult open_system_segment(const std::string& key) {
  // shm_open() itself refuses a key that is a path, or a link.
  if (key.find('\0') != std::string::npos) return invalid_argument("the key {} holds a NUL", cite(key));
  const int descriptor = shm_open(key.c_str(), O_RDWR, 0);
  if (descriptor < 0) return system_error("open", key);
  return std::unique_ptr<SharedSegment>(std::make_unique<SystemSegment>(descriptor, key, false));
}

}  // namespace oipcheck::backends
