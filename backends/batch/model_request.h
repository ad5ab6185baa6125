#pragma once

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "backends/memory/placed_tensor.h"

namespace oipcheck::backends {

class Caller;

// What a tensor says of itself beside its elements.
struct TensorTags {
  Parameters parameters;
  bool packed = false;

  void put_on(Tensor& tensor) const {
    tensor.parameters = parameters;
    tensor.packed = packed;
  }
};

// An input whose bytes are its buffers end to end. They may be in different memories, and cut an element in
// two.
struct InputView {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape shape;
  std::vector<ConstView> buffers;
  TensorTags tags;

  std::size_t size_bytes() const {
    std::size_t total = 0;
    for (const ConstView& buffer : buffers) total += buffer.size;
    return total;
  }
};

struct ModelResponse {
  std::vector<PlacedTensor> outputs;
  std::vector<PlacedTensor> states;  // The sequence's next implicit state, under the output names.
  Parameters parameters;
  std::map<std::string, TensorTags> tags;  // By output.
  bool made_up = false;                    // It rests on the made-up outputs of another model.
  bool from_a_stub = false;
};

enum class BufferRole : std::uint8_t { kOutput, kState };

struct BufferRequest {
  BufferRole role = BufferRole::kOutput;
  std::string_view name;
  std::size_t size_bytes = 0;
  Location preferred;
};

enum class Release : std::uint8_t {
  kForGood,     // The responses follow later.
  kReschedule,  // The request is to come again, in a later batch. It is no longer valid.
};

// One request of a batch, as a model sees it. It and its inputs stay valid until its final response.
struct ModelRequest {
  std::string id;
  Parameters parameters;
  std::int64_t rows = 1;
  // Every request of a batch has the same inputs in the same order: declared ones, states, controls.
  std::vector<InputView> inputs;
  std::vector<std::string> requested_outputs;  // Empty asks for all.

  // May grant another location than the preferred one.
  std::function<Result<Buffer>(const BufferRequest&)> allocate;
  // Takes any number of responses, from any thread. No copy may still be writing to one.
  std::function<void(Result<ModelResponse>, bool final)> respond;
  // A model that has copied the inputs may free their buffers early.
  std::function<void()> release_inputs = [] {};
  // It asks for a stop once the caller no longer wants the answer. A final response is still due.
  std::stop_token cancellation;
  // A model that answers later may call this once. Its next batch comes when all requests of this one have
  // been released or answered.
  std::function<void(Release)> release = [](Release /*how*/) {};
  // Sets the sequence's next implicit state, for a request that is about to be rescheduled.
  std::function<Status(std::vector<PlacedTensor>)> keep_states;
  std::uint64_t serial = 0;        // It is unique, and stays the same when the request is rescheduled.
  std::shared_ptr<Caller> caller;  // It may be null.

  bool wants(std::string_view output) const {
    return requested_outputs.empty() ||
           std::ranges::find(requested_outputs, output) != requested_outputs.end();
  }
};

}  // namespace oipcheck::backends
