#pragma once

#include <span>
#include <string_view>

#include "fixtures/format/case.h"
#include "harness/compare/finding.h"

namespace oipcheck {

// Pairs tensors by name, in any order. One that is missing, repeated or not expected is a finding at `at`.
// `role` is "output" or "state". All tensors must have passed check_layout().
Findings compare_tensors(std::span<const ExpectedTensor> expected, std::span<const Tensor> actual,
                         std::string_view role, Position at);

}  // namespace oipcheck
