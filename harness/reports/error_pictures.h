#pragma once

// The HTML report's pictures of a tensor's errors. They are inline SVG, and need no script.

#include "conformance/checks/tensor_errors.h"
#include "harness/reports/html_tree.h"

namespace oipcheck::harness {

// Adds a histogram of the errors, and a map of where they lie. A single element gets neither.
void add_error_pictures(Element parent, const conformance::TensorErrors& errors);

}  // namespace oipcheck::harness
