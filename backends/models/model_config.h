#pragma once

#include <string>
#include <vector>

#include "backends/models/model_spec.h"

namespace inference {
class ModelConfig;
}

namespace oipcheck {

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
