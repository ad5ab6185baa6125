#pragma once

#include <span>

#include "backends/tensor/tensor.h"

namespace oipcheck::mocks {

// The `count` highest elements of each row as "value:index" or "value:index:label", highest first. Without
// `batched`, the whole tensor is one row.
Result<Tensor> classify(const Tensor& scores, bool batched, std::size_t count,
                        std::span<const std::string> labels);

}  // namespace oipcheck::mocks
