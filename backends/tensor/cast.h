#pragma once

// A cast gives a tensor's numbers another datatype.

#include "backends/tensor/tensor.h"

namespace oipcheck {

// One float is rounded to another, unless it is too large for it. Any other cast fails if a value would
// change.
Result<Tensor> cast(Tensor tensor, DataType datatype);

// Holds every integer and every float exactly. The datatype must not be BYTES.
long double load_number(DataType datatype, std::string_view element);

}  // namespace oipcheck
