#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "backends/tensor/status.h"

// A library file is a Triton backend as a fixture declares it. Running one takes a host, which the caller
// supplies, so that code that only reads fixtures need not link it.
namespace oipcheck::backends {

class Model;
class ModelFile;
struct ModelResources;

struct LibrarySource {
  std::string path;
  std::string model_folder;  // The backend is told that this is the model's folder, with its versions in it.
  std::map<std::string, std::string> settings;  // These have the effect of tritonserver's --backend-config.
  bool allowed = false;                         // The user has agreed to run its code.
  std::function<Result<std::string>(const std::string& path)> read_file;  // It reads from the model's folder.
};

// Makes the model that runs a library. The source must outlive the model.
using LibraryHost = std::unique_ptr<Model> (*)(const LibrarySource& source, ModelResources resources);

// Returns "x" for libtriton_x.so.
std::string backend_name_of(const std::string& path);

// Nothing is loaded until an engine starts the model. With a null host, that fails.
std::shared_ptr<const ModelFile> library_file(LibrarySource source, LibraryHost host);

}  // namespace oipcheck::backends
