#pragma once

#include <string>

#include "backends/tensor/tensor.h"

namespace oipcheck::inference {
class InferTensorContents;
}

// Reads and writes gRPC's typed form, in which each datatype has its repeated field.
namespace oipcheck {

struct WireField;

// Writes a tensor's elements as a serialized InferTensorContents. Protobuf's own class would hold another
// copy of them, at four bytes for each INT8. The tensor must outlive the writer.
class TypedContentsWriter {
 public:
  // Fails for a datatype that has no typed field.
  static Result<TypedContentsWriter> create(const Tensor& tensor);

  // Returns how much append_to() adds.
  std::size_t size_bytes() const;
  void append_to(std::string& message) const;

 private:
  explicit TypedContentsWriter(const Tensor& tensor);

  const Tensor* tensor_;
  std::size_t elements_bytes_;  // The size of the elements as they are encoded.
};

// Refuses a wrong count, data in another datatype's field, and a value too wide for the datatype.
Result<std::string> read_typed_contents(const inference::InferTensorContents& contents, DataType datatype,
                                        const Shape& shape);

// Does the same for a long array that abridge_infer_message() has left out, but does not say what is wrong.
Result<std::string> read_long_array(const WireField& array, DataType datatype, const Shape& shape);

// Counts the elements in all the fields together.
std::size_t typed_element_count(const inference::InferTensorContents& contents);

}  // namespace oipcheck
