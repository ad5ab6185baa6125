#pragma once

// The model that a saved failure declares, so that the file runs on the mock too.

#include "conformance/probes/model_under_test.h"

namespace oipcheck::harness {

// Declares a model under the name of the tested one. It is the simplest with which the case passes on the
// mock.
void add_repro_model(const conformance::ModelUnderTest& tested, fixtures::Case& scenario);

}  // namespace oipcheck::harness
