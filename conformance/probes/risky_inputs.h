// Which inputs could take a shared server down with a value that is merely unusual. They keep to the kind of
// values that the plain request has, unless the user allows crashes.
#pragma once

#include "conformance/probes/model_under_test.h"

namespace oipcheck::conformance {

// An index that is out of range leaves a model on a GPU broken until its server is restarted.
bool may_be_an_index(const Tensor& input, const ModelUnderTest& model);

// A single number beside other inputs is often a setting, such as a count of steps, which decides the work.
bool may_set_the_work(const Tensor& input, const ModelUnderTest& model);

inline bool takes_extreme_values(const Tensor& input, const ModelUnderTest& model) {
  return !may_be_an_index(input, model) && !may_set_the_work(input, model);
}

}  // namespace oipcheck::conformance
