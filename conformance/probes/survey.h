#pragma once

#include <span>
#include <vector>

#include "conformance/probes/model_under_test.h"

namespace oipcheck::conformance {

struct Survey {
  ServerMetadata server;
  bool binary_advertised = false;
  std::vector<ModelUnderTest> models;
};

// Empty if it cannot be had.
ServerMetadata ask_server_metadata(transport::Endpoint& endpoint);

// Finds out what the probes need to know. It judges nothing: the probes ask again. Fails if a model is not
// served (not found), or if the server denies access (unavailable).
Result<Survey> survey(transport::Endpoint& endpoint, std::span<const ModelChoice> models);

// What was found, a line each.
std::vector<std::string> describe(const Survey& survey);

}  // namespace oipcheck::conformance
