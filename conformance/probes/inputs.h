#pragma once

#include <span>
#include <vector>

#include "conformance/probes/model_under_test.h"

// Requests that a model should take.
namespace oipcheck::conformance {

// Small positive values that every form carries and few models mind. Seeds from 0 to 7 give distinct tensors.
Tensor ordinary_tensor(std::string name, DataType datatype, Shape shape, std::size_t seed = 0);

// The same request with other ordinary values.
InferRequest with_seed(InferRequest request, std::size_t seed);

// What to give the variable sizes of a declared shape.
struct Sizing {
  std::int64_t first = 1;  // Often the batch size, whose limit metadata does not tell.
  std::int64_t others = 1;
};

Result<std::vector<Tensor>> inputs_from(std::span<const TensorMetadata> declared, Sizing sizing);

// One that no other client is likely to be using.
Parameter fresh_sequence_id(bool text);
// Gives a request that has an id such a one of the same kind, and returns that.
Parameter renew_sequence_id(InferRequest& request);

// A server may refuse an input of more bytes for its size alone.
inline constexpr std::size_t kLargeBytes = std::size_t{64} << 10;
bool is_large(std::span<const Tensor> inputs);

// In the order to try them, or why there are none.
Result<std::vector<InferRequest>> candidate_requests(const ModelUnderTest& tested);

}  // namespace oipcheck::conformance
