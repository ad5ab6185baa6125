#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backends/python/python_file.h"
#include "backends/runtimes/library_file.h"
#include "backends/system/whole_file.h"

// RuntimeOptions are the user's choices about which model files may run, and how.
namespace oipcheck::backends {

inline constexpr auto kProviders = std::to_array<std::string_view>({"cpu", "gpu", "trt", "trt16", "trt8"});
inline constexpr auto kComputeUnits =
    std::to_array<std::string_view>({"ALL", "CPU_ONLY", "CPU_AND_GPU", "CPU_AND_NE"});

// docs/models.md explains each field. A field that is empty has not been chosen.
struct RuntimeOptions {
  std::string onnx_library;
  std::string provider;
  int device_id = 0;
  std::string engine_cache;
  std::string calibration_table;
  std::string compute_units{kComputeUnits.front()};
  bool made_up_outputs = false;
  // The backend libraries that may be loaded. Each stands in for any that has its file name.
  std::vector<std::string> libraries;
  bool allow_libraries = false;
  LibraryHost library_host = nullptr;  // Without one, a library can be declared but not loaded.
  // The folders that a fixture may read from, beside its own.
  std::vector<std::string> allowed_folders;
  PythonOptions python;
};

// Says where a model file is, and how to read it.
struct ModelSource {
  std::string path;
  FileReader read = map_file;
  bool on_disk = true;
  FileGuard check_access = allow_any_file;  // This guards the files that a runtime opens by itself.
};

}  // namespace oipcheck::backends
