#pragma once

#include <span>
#include <string_view>

#include "conformance/checks/finding.h"
#include "fixtures/format/case.h"

namespace oipcheck::conformance {

// Whatever their names.
std::optional<Finding> compare_tensor(const fixtures::ExpectedTensor& expected, const Tensor& actual);

// Pairs tensors by name, in any order. One that is missing, repeated or not expected is a finding at `at`.
// `role` is "output" or "state". All tensors must have passed check_layout().
Findings compare_tensors(std::span<const fixtures::ExpectedTensor> expected, std::span<const Tensor> actual,
                         std::string_view role, fixtures::Position at);

// Does the same for an expectation that has `outputs`, under all that stands beside them, and says how wrong
// a tensor is. `classified` names the outputs that were asked for as classifications.
Findings compare_outputs(const fixtures::ExpectedReply& expected, std::span<const Tensor> actual,
                         std::span<const std::string> classified);

// As far as another order of sums can explain: by a share of each float, and a smaller one of the largest.
fixtures::ExpectedReply expecting_within_batch_tolerance(std::span<const Tensor> outputs);

// A server that batches returns an ONNX model's [N] as [N,1], since a configuration has no scalars.
void allow_columns(fixtures::ExpectedReply& expected);

}  // namespace oipcheck::conformance
