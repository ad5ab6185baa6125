#pragma once

// This is Triton's classification extension, which turns an output of scores into its best classes.

#include <span>

#include "backends/tensor/tensor.h"

namespace oipcheck::mocks {

// Returns the `count` highest elements of each row as "value:index" or "value:index:label", highest first.
// Without `batched`, the whole tensor is one row.
Result<Tensor> classify(const Tensor& scores, bool batched, std::size_t count,
                        std::span<const std::string> labels);

}  // namespace oipcheck::mocks
