#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/datatype.h"
#include "backends/tensor/status.h"

// These functions read, write and parse one element of FP16, BF16, FP32 or FP64.
namespace oipcheck {

// The result is exact, apart from a NaN's payload.
double load_float(DataType datatype, std::string_view element);

// Rounds to nearest, ties to even; a value too large becomes infinity.
void store_float(DataType datatype, double value, std::string& bytes);

// Rounds a decimal once, straight to the datatype. Also takes NaN, Infinity and -Infinity.
// A value too large is an error; one too small rounds to zero.
Status parse_float(DataType datatype, std::string_view text, std::string& bytes);

}  // namespace oipcheck
