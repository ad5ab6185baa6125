#pragma once

#include <functional>

#include "backends/models/model_spec.h"

namespace oipcheck::inference {
class ModelConfig;
}

// This header checks a model's configuration, and turns it into a ModelSpec.
namespace oipcheck::backends {

// The configuration's DataType lists the same types in the same order, after TYPE_INVALID.
constexpr int config_number_of(DataType datatype) { return static_cast<int>(datatype) + 1; }

struct ConfigFault {
  std::string field;  // The top-level field at fault.
  std::string message;
};

struct CheckedConfig {
  ModelSpec spec;  // Usable only if there are no faults.
  std::vector<ConfigFault> faults;
};

struct ConfigContext {
  // Takes a path that stays within the model's folder.
  std::function<Result<std::string>(const std::string& path)> read_file;
  // Whether a backend that we lack is served from the model's signature, or is a fault.
  bool stand_in = false;
  std::shared_ptr<const ModelFile> file;
};

// Checks a configuration, and lets its backend complete and check the signature.
CheckedConfig check_model_config(const inference::ModelConfig& config, const ConfigContext& context = {});

// Takes from a configuration that a backend has completed those parts that Triton lets it change.
Status apply_completion(const inference::ModelConfig& completed, inference::ModelConfig& config);

// Whether the path is relative, and has no ".." in it.
bool stays_within_folder(std::string_view path);

}  // namespace oipcheck::backends
