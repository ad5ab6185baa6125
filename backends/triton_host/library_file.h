#pragma once

#include <map>

#include "backends/models/model_config.h"
#include "backends/models/model_file.h"

namespace oipcheck::backends {

struct LibrarySource {
  std::string path;
  std::string model_folder;  // What the backend is told is the model's, with its versions in it.
  std::map<std::string, std::string> settings;  // As tritonserver's --backend-config.
  bool allowed = false;                         // The user has agreed to run its code.
  decltype(ConfigContext::read_file) read_file;
};

// "x" for libtriton_x.so.
std::string backend_name_of(const std::string& path);

// A Triton backend. Nothing is loaded until an engine starts the model.
std::shared_ptr<const ModelFile> library_file(LibrarySource source);

}  // namespace oipcheck::backends
