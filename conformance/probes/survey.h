#pragma once

#include <span>
#include <vector>

#include "conformance/probes/subject.h"

namespace oipcheck {

struct Survey {
  ServerMetadata server;
  bool binary_advertised = false;
  std::vector<Subject> subjects;
};

// Empty if it cannot be had.
ServerMetadata ask_server_metadata(Endpoint& endpoint);

// Finds out what the probes need to know. It judges nothing: the probes ask again. Fails if a model is not
// served (not found), or if the server denies access (unavailable).
Result<Survey> survey(Endpoint& endpoint, std::span<const ModelChoice> models);

// What was found, a line each.
std::vector<std::string> describe(const Survey& survey);

}  // namespace oipcheck
