#include "backends/system/whole_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "backends/system/descriptor.h"

namespace oipcheck {

FileBytes FileBytes::of(std::string contents) {
  const auto owner = std::make_shared<const std::string>(std::move(contents));
  return {*owner, owner};
}

Result<FileBytes> map_file(const std::string& path, std::size_t max_bytes) {
  // Opening a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (file.get() < 0 || fstat(file.get(), &facts) != 0) return not_found("{}", last_system_error());
  if (!S_ISREG(facts.st_mode))
    return not_found("{}", S_ISDIR(facts.st_mode) ? "Is a directory" : "not a regular file");
  const auto size = static_cast<std::size_t>(facts.st_size);
  if (size > max_bytes)
    return invalid_argument("the file has {} bytes; the limit is {} MiB", size, max_bytes >> 20);
  // Nothing can be mapped, yet the C libraries that read these bytes need a pointer that is not null.
  if (size == 0) return FileBytes{""};
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file.get(), 0);
  if (start == MAP_FAILED) return unavailable("{}", last_system_error());
  return FileBytes{{static_cast<const char*>(start), size},
                   std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); }),
                   facts.st_mtim.tv_sec * 1'000'000'000 + facts.st_mtim.tv_nsec};
}

Result<std::string> read_disk_file(const std::string& path, std::size_t max_bytes) {
  OIP_ASSIGN(const FileBytes file, map_file(path, max_bytes));
  return std::string(file.bytes);
}

Status replace_file(const std::string& path, std::string_view contents) {
  std::error_code error;  // An error shows below, when the file cannot be opened.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  const std::string draft = fmt::format("{}.{}.part", path, getpid());
  std::ofstream file(draft, std::ios::binary);
  if (file << contents << std::flush && std::rename(draft.c_str(), path.c_str()) == 0) return {};
  const Status status = unavailable("cannot write {}: {}", path, last_system_error());
  std::filesystem::remove(draft, error);
  return status;
}

Result<std::string> add_file(const std::string& stem, std::string_view extension, std::string_view contents) {
  const std::string draft = fmt::format("{}.{}.new", stem, getpid());
  OIP_TRY(replace_file(draft, contents));
  std::string path = stem + std::string(extension);
  int failed = 0;
  for (int number = 2; (failed = link(draft.c_str(), path.c_str())) != 0 && errno == EEXIST; ++number)
    path = fmt::format("{}-{}{}", stem, number, extension);
  const Status status =
      failed == 0 ? Status() : unavailable("cannot write {}: {}", path, last_system_error());
  unlink(draft.c_str());
  OIP_TRY(status);
  return path;
}

}  // namespace oipcheck
