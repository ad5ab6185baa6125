// A Python model is one instance of a model.py. It hands batches to a process, and starts another if that has
// crashed or hangs.
#pragma once

#include "backends/python/python_file.h"
#include "backends/python/python_process.h"

namespace oipcheck::backends {

struct PythonSource {
  // Returns a process that has imported the file, and has done nothing since.
  std::function<Result<std::shared_ptr<PythonProcess>>()> fresh_process;
  std::string model_folder;
  PythonOptions options;
};

std::unique_ptr<Model> make_python_model(const ModelSpec& spec, PythonSource source,
                                         ModelResources resources);

}  // namespace oipcheck::backends
