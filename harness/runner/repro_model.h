#pragma once

#include "conformance/probes/model_under_test.h"

namespace oipcheck::harness {

// Declares a model under the subject's name: the simplest with which the case passes on the mock.
void add_repro_model(const conformance::ModelUnderTest& tested, fixtures::Case& scenario);

}  // namespace oipcheck::harness
