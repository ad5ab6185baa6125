#pragma once

#include <string>
#include <vector>

#include "backends/models/model_spec.h"

namespace inference {
class ModelConfig;
}

namespace oipcheck {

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

// Checks a configuration, and lets its backend complete and check the signature.
CheckedConfig check_model_config(const inference::ModelConfig& config);

}  // namespace oipcheck
