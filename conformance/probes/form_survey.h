#pragma once

#include "conformance/probes/subject.h"

namespace oipcheck {

// The version to name where a server demands one.
std::string likely_version(const Subject& subject);

// Finds a plain request that the model takes, and how it fares on each form.
void survey_forms(Endpoint& endpoint, Subject& subject, bool binary_advertised);

}  // namespace oipcheck
