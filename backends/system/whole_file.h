#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "backends/tensor/status.h"

// These functions read and write a whole file at once.
namespace oipcheck {

// A file's contents, which stay valid while a copy of this object lives.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  std::int64_t modified = 0;  // This changes once the file has been written again.

  static FileBytes of(std::string contents);
};

using FileReader = std::function<Result<FileBytes>(const std::string& path, std::size_t max_bytes)>;

// Fails if the file at a path may not be used.
using FileGuard = std::function<Status(const std::string& path)>;

inline Status allow_any_file(const std::string& /*path*/) { return {}; }

// Do not keep the result for long: the process dies if it reads a part that has been cut off meanwhile.
Result<FileBytes> map_file(const std::string& path, std::size_t max_bytes);

Result<std::string> read_disk_file(const std::string& path, std::size_t max_bytes);

// Makes the folders above the file, and writes it. No reader ever sees a part of the file.
Status replace_file(const std::string& path, std::string_view contents);
// Does the same, but never writes over another file: a name that is taken gets a number. Returns the path.
Result<std::string> add_file(const std::string& stem, std::string_view extension, std::string_view contents);

}  // namespace oipcheck
