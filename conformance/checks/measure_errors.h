#pragma once

// Gathers all the figures of a failure.

#include "conformance/checks/element_pairs.h"
#include "conformance/checks/tensor_errors.h"

namespace oipcheck::conformance {

inline constexpr std::size_t kMaxElementsShown = 8;

// For each row of the first axis, this has 1 if an element of it fails, and otherwise 0.
using RowMarks = std::vector<std::uint8_t>;

struct Measurement {
  TensorErrors errors;  // It lacks the name, the share and the failing rows, which are the verdict's.
  std::vector<std::size_t>
      worst;  // These are the positions of the elements that do not hold, the worst first.
  RowMarks fails_by_row;
};

Measurement measure_errors(ElementPairs& pairs, const Shape& shape);

}  // namespace oipcheck::conformance
