#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backends/batch/copy_options.h"
#include "backends/memory/memory.h"
#include "backends/tensor/shape.h"

// A model configuration that has been checked and has its defaults filled in.
namespace oipcheck {

using Duration = std::chrono::microseconds;

// Keeps sums of times far from overflow.
inline constexpr Duration kMaxDuration = std::chrono::hours(24 * 365);

struct TensorSpec {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape dims;                 // Without the batch dimension.
  bool ragged = false;        // An input whose shape may differ within a batch.
  std::string ragged_source;  // For an output that is cut up by the shapes of this input.
};

struct BatchPolicy {
  std::int64_t max_rows = 1;
  std::vector<std::int64_t> preferred_rows;  // Ascending. Empty prefers max_rows.
  Duration max_delay{0};
};

struct StateSpec {
  std::string input_name;
  std::string output_name;
  DataType datatype = DataType::kFp32;
  Shape dims;
  Shape initial_dims;  // A sequence starts with zeros of this shape.
};

struct SequenceSpec {
  std::size_t slots = 1;
  Duration max_idle = std::chrono::seconds(1);
  std::vector<StateSpec> states;
};

// Where the model takes its batched inputs, leaves its batched outputs and keeps sequence state, and how
// it copies to and from there.
struct ModelMemory {
  Location inputs;
  Location outputs;
  Location state;
  CopyOptions copying;

  bool operator==(const ModelMemory&) const = default;
};

struct ModelSpec {
  std::string name;
  std::string backend;
  std::string platform;
  std::int64_t max_batch_size = 0;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::optional<BatchPolicy> batching;  // Without it, each request runs alone.
  std::optional<SequenceSpec> sequence;
  ModelMemory memory;

  bool batched() const { return max_batch_size > 0; }
  bool takes_any_tensors() const { return inputs.empty(); }

  // `dims` as a client sees them: after a batch dimension of `rows`, if the model has one.
  Shape full_shape(Shape dims, std::int64_t rows = kAnySize) const {
    if (batched()) dims.insert(dims.begin(), rows);
    return dims;
  }

  const std::vector<StateSpec>& states() const {
    static const std::vector<StateSpec> kNone;
    return sequence ? sequence->states : kNone;
  }
};

}  // namespace oipcheck
