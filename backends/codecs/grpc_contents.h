#pragma once

#include <string>

#include "backends/tensor/tensor.h"

namespace oipcheck::inference {
class InferTensorContents;
}

// gRPC's typed form, in which each datatype has its repeated field.
namespace oipcheck {

Status write_typed_contents(const Tensor& tensor, inference::InferTensorContents& contents);

// Refuses a wrong count, data in another datatype's field, and a value too wide for the datatype.
Result<std::string> read_typed_contents(const inference::InferTensorContents& contents, DataType datatype,
                                        const Shape& shape);

// Over all fields.
std::size_t typed_element_count(const inference::InferTensorContents& contents);

}  // namespace oipcheck
