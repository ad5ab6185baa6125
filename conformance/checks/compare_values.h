#pragma once

// The verdict on a tensor's values, once its datatype and its shape have been found right.

#include "conformance/checks/finding.h"
#include "fixtures/format/expected_tensor.h"

namespace oipcheck::conformance {

// The tensors must suit ElementPairs. Rows and the indices in a message follow `shape`.
std::optional<Finding> compare_values(const Tensor& expected, const Tensor& actual, const Shape& shape,
                                      const std::optional<fixtures::Tolerance>& tolerance);

// Holds each element against `finite`, `range` and `matches`.
std::optional<Finding> check_each_element(const fixtures::ExpectedTensor& expected, const Tensor& actual);

// Returns a tensor's name as it starts a message.
std::string name_in_a_message(const Tensor& tensor);

}  // namespace oipcheck::conformance
