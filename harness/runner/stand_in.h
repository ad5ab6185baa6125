#pragma once

#include "conformance/probes/subject.h"

namespace oipcheck {

// Declares a model under the subject's name: the simplest with which the case passes on the mock.
void add_stand_in(const Subject& subject, Case& scenario);

}  // namespace oipcheck
