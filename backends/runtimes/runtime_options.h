#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/system/whole_file.h"

namespace oipcheck::backends {

inline constexpr auto kProviders = std::to_array<std::string_view>({"cpu", "gpu", "trt", "trt16", "trt8"});
inline constexpr auto kComputeUnits =
    std::to_array<std::string_view>({"ALL", "CPU_ONLY", "CPU_AND_GPU", "CPU_AND_NE"});

// How model files are run. docs/models.md explains each field. What is empty has not been chosen.
struct RuntimeOptions {
  std::string onnx_library;
  std::string provider;
  int device_id = 0;
  std::string engine_cache;
  std::string compute_units{kComputeUnits.front()};
  bool made_up_outputs = false;
  // The backend libraries that may be loaded. Each stands in for any that has its file name.
  std::vector<std::string> libraries;
  bool allow_libraries = false;
  // The folders that a fixture may read from, beside its own.
  std::vector<std::string> allowed_folders;
};

// Where a model file is.
struct ModelSource {
  std::string path;
  FileReader read = map_file;
  bool on_disk = true;
  FileGuard check_access = allow_any_file;  // For the files that a runtime opens by itself.
};

}  // namespace oipcheck::backends
