#pragma once

#include "conformance/probes/model_under_test.h"

namespace oipcheck::conformance {

// The version to name where a server demands one.
std::string likely_version(const ModelUnderTest& tested);

// Finds a plain request that the model takes, and how it fares on each form.
void survey_forms(transport::Endpoint& endpoint, ModelUnderTest& tested, bool binary_advertised);

}  // namespace oipcheck::conformance
