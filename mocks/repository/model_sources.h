#pragma once

#include "fixtures/format/stub_reader.h"

namespace oipcheck {

// What the mock serves.
struct ModelSources {
  std::vector<std::string> repositories;
  std::vector<ModelSpec> declared;  // Built in, or from YAML.
  std::vector<DeclaredStub> stubs;
};

// Each path holds Triton models or YAML. With none, the built-in models.
ModelSources find_model_sources(std::span<const std::string> paths, Diagnostics& diagnostics);

}  // namespace oipcheck
