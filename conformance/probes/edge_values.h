#pragma once

#include <string>
#include <vector>

#include "backends/tensor/datatype.h"

namespace oipcheck::conformance {

// Values that one kind of mistake would spoil.
struct EdgeValues {
  std::string name;
  DataType datatype;
  std::vector<std::string> elements;  // Each as on the wire, a BYTES element with its length.
  bool beyond_doubles = false;
};

std::vector<EdgeValues> edge_values();

}  // namespace oipcheck::conformance
