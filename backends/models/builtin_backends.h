#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"

// A built-in backend is one that the mock has in its own code. This header finds them by name.
namespace oipcheck::backends {

inline constexpr std::string_view kSignatureBackend = "signature";

struct Backend {
  std::string_view name;
  // Supplies what the configuration leaves out, and refuses a signature that the backend cannot serve.
  std::function<Status(ModelSpec&)> complete;
  std::function<std::unique_ptr<Model>(const ModelSpec&, ModelResources)> load;
};

Result<const Backend*> find_backend(std::string_view name);

// Returns a model for each of the resources, which are those of the spec's instances.
std::vector<std::unique_ptr<Model>> load_instances(const ModelSpec& spec,
                                                   std::span<const ModelResources> resources);

}  // namespace oipcheck::backends
