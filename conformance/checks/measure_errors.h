#pragma once

// One pass over two tensors, which gathers all the figures of a failure.

#include "conformance/checks/element_pairs.h"
#include "conformance/checks/tensor_errors.h"

namespace oipcheck::conformance {

inline constexpr std::size_t kMaxElementsShown = 8;

struct Measurement {
  TensorErrors errors;  // It lacks the name, the share and the failing rows, which are the verdict's.
  std::vector<std::size_t>
      worst;  // These are the positions of the elements that do not hold, the worst first.
  std::vector<bool>
      fails_by_row;  // This tells for each row of the first axis whether it has such an element.
};

Measurement measure_errors(ElementPairs& pairs, const Shape& shape);

}  // namespace oipcheck::conformance
