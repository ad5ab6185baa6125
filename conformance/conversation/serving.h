#pragma once

// Whether a server has a model at all. One that lacks it refuses every request, which must not be taken for a
// judgement of the request. Servers differ in the status and the words for this, so the server is asked.

#include <functional>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::conformance {

// The probes use these names for what must not exist, and so do the failures that they save.
inline constexpr const char* kAbsentModel = "oipcheck-no-such-model";
inline constexpr const char* kAbsentSuffix = "-oipcheck-absent";
inline constexpr const char* kAbsentVersion = "987654";

struct ModelVersion {
  std::string model;
  std::string version;  // Empty for the default one.

  auto operator<=>(const ModelVersion&) const = default;
};

// Makes a health or metadata call.
using Asker = std::function<transport::Reply(const Route&)>;

// Whether the reply to a readiness call says yes, in its body too.
bool says_ready(const transport::Reply& reply);

// What such a reply means if it does not: the model is not ready, or the address is no inference server's.
std::string describe_absence(const ModelVersion& wanted, const transport::Reply& readiness);

// Why the model is not served. Nothing if it is, or if the server does not say.
std::optional<std::string> why_not_served(const Asker& ask, const ModelVersion& wanted);

// The same, for a model that has just refused a request.
std::optional<std::string> why_refusal_is_absence(const Asker& ask, const ModelVersion& wanted,
                                                  const transport::Reply& refusal);

// The model that must be there for the request to be judged. Nothing for a call about the server, about
// readiness or about loading, and for a name that is absent on purpose.
std::optional<ModelVersion> model_needed_by(const Request& request);

// Returns nothing if the server does not show the model's configuration.
std::optional<bool> ask_if_decoupled(transport::Endpoint& endpoint, const ModelVersion& wanted, Wire wire);

}  // namespace oipcheck::conformance
