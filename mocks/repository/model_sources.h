#pragma once

// The model sources are what the mock serves: repositories, declared models and stubs, found from the paths
// that the user names.

#include "fixtures/format/stub_reader.h"
#include "fixtures/repository/repository_reader.h"

namespace oipcheck::mocks {

struct ModelSources {
  std::vector<std::string> repositories;
  std::vector<backends::ModelSpec> declared;  // These are built in, or come from YAML or a model file.
  std::vector<fixtures::DeclaredStub> stubs;
  backends::RuntimeOptions runtime;
  FileGuard check_access = allow_any_file;  // It confines the repositories that fixtures have named.

  fixtures::RepositoryOptions repository_options() const {
    return {.runtime = runtime, .stubbed = fixtures::stubbed_models(stubs), .check_access = check_access};
  }
};

struct ModelPaths {
  std::vector<std::string> repositories;
  std::vector<std::string>
      model_files;  // A folder with no YAML stands for those in it. MLServer's settings count too.
  std::vector<std::string> fixtures;
};

ModelPaths sort_model_paths(std::span<const std::string> paths);

// With no paths, it returns the built-in models.
ModelSources find_model_sources(std::span<const std::string> paths, const backends::RuntimeOptions& runtime,
                                fixtures::Diagnostics& diagnostics);

// Adds a diagnostic for each declared model that this machine cannot run.
void check_runtimes(const ModelSources& sources, fixtures::Diagnostics& diagnostics);

// Returns the same options, under which a fixture may also read below those of the paths that are folders.
backends::RuntimeOptions allowing(std::span<const std::string> paths, backends::RuntimeOptions runtime);

}  // namespace oipcheck::mocks
