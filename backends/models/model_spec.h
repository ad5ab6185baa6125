#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/batch/copy_options.h"
#include "backends/memory/memory.h"
#include "backends/tensor/shape.h"
#include "backends/tensor/text.h"

// A ModelSpec is a model configuration that has been checked and has its defaults filled in.
namespace oipcheck::backends {

using Duration = std::chrono::microseconds;

// Keeps sums of times far from overflow.
inline constexpr Duration kMaxDuration = std::chrono::hours(24 * 365);

struct TensorSpec {
  std::string name;
  DataType datatype = DataType::kFp32;
  Shape dims;                 // These leave out the batch dimension.
  bool ragged = false;        // If true, the input's shape may differ within a batch.
  std::string ragged_source;  // If set, the output is cut up by the shapes of this input.
  bool optional = false;
  bool holds_a_shape = false;  // It has no batch dimension, and its values must agree within a batch.
  std::shared_ptr<const std::vector<std::string>> labels;
  std::optional<Shape> reshape;          // A model file has this in place of `dims`.
  std::vector<ShapeRange> alternatives;  // If there are any, the whole shape must be one of them.
  bool any_rank = false;                 // If true, any shape is allowed and `dims` is ignored.

  bool is_an_alternative(const Shape& shape) const {
    return alternatives.empty() ||
           std::ranges::any_of(alternatives, [&](const ShapeRange& range) { return range.contains(shape); });
  }
};

// Returns a text such as "'A', 'B'".
inline std::string names_of(const std::vector<TensorSpec>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) names.push_back(cite(tensor.name));
  return join(names, ", ");
}

// The values are in the order of the configuration's kinds.
enum class BatchInputKind : std::uint8_t {
  kCounts,
  kSums,
  kSumsFromZero,
  kMaxCountAsShape,
  kItemShapes,
  kItemShapesFlat
};

struct BatchInputSpec {
  std::string name;
  BatchInputKind kind = BatchInputKind::kCounts;
  DataType datatype = DataType::kInt32;
  std::string source;
};

struct BatchPolicy {
  std::int64_t max_rows = 1;
  std::vector<std::int64_t> preferred_rows;  // These ascend. An empty list prefers max_rows.
  Duration max_delay{0};
  std::optional<std::int64_t> enough_rows;  // Once so many rows wait, all that fit go at once.
};

struct QueuePolicy {
  std::size_t max_requests = 0;  // Zero is no limit, here and below.
  Duration timeout{0};
  bool request_may_shorten = false;
  bool delays_on_timeout = false;  // If false, a request that times out is rejected.
};

struct QueueSpec {
  std::uint64_t levels = 0;  // This counts the priority levels, of which 1 is the highest.
  std::uint64_t default_level = 0;
  QueuePolicy default_policy;
  std::map<std::uint64_t, QueuePolicy> policy_by_level;
};

struct StateSpec {
  std::string input_name;
  std::string output_name;
  DataType datatype = DataType::kFp32;
  Shape dims;
  Shape initial_dims;
  std::shared_ptr<const std::string> initial_bytes;  // If this is null, the state starts as zeros.
};

// The values are in the order of the configuration's kinds.
enum class ControlKind : std::uint8_t { kStart, kReady, kEnd, kId };

struct ControlSpec {
  std::string name;
  ControlKind kind = ControlKind::kStart;
  DataType datatype = DataType::kInt32;
  std::string false_then_true;  // This holds two elements, or none for an id.
};

struct SequenceSpec {
  std::size_t slots = 1;
  Duration max_idle = std::chrono::seconds(1);
  std::vector<StateSpec> states;
  std::vector<ControlSpec> controls;
  bool iterative = false;  // A request with no id is a sequence of its own.
};

// One of the copies of a model that run at once.
struct InstanceSpec {
  int group = 0;  // This is its instance_group's position in the configuration.
  int place_in_group = 0;
  int gpu = 0;
};

// A configuration may ask for more, but each costs a thread, and for a Python model a process.
inline constexpr std::size_t kMaxInstances = 64;

struct EnsembleStep {
  std::string model;
  std::string version;  // An empty one means the highest.
  // These map the model's own names to the ensemble's.
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> outputs;
};

class ModelFile;
class StubTable;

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
  std::string version = "1";
  bool decoupled = false;  // A decoupled model sends any number of responses to a request.
  QueueSpec queue;
  std::vector<BatchInputSpec> batch_inputs;
  std::shared_ptr<const StubTable> stubs;  // If set, they answer in place of the backend.
  std::shared_ptr<const ModelFile> file;   // If set, it is the backend.
  std::string config;                      // The ModelConfig that clients are shown, serialized.
  std::string written_config;              // The ModelConfig as it was declared, serialized.
  std::vector<InstanceSpec> instances{InstanceSpec()};
  std::vector<EnsembleStep> steps;  // Only an ensemble has any.
  Duration execute_delay{0};        // Each batch keeps its instance busy for so long.
  bool caches_responses = false;
  // If true, an output of another shape is served as Triton serves it, and only reported.
  bool lenient = false;
  bool from_repository = false;

  bool batched() const { return max_batch_size > 0; }
  bool runs_steps() const { return !steps.empty() && !stubs; }
  bool takes_any_tensors() const { return inputs.empty(); }

  // Returns `dims` as a client sees them: after a batch dimension of `rows`, if the model has one.
  Shape full_shape(Shape dims, std::int64_t rows = kAnySize) const {
    if (batched()) dims.insert(dims.begin(), rows);
    return dims;
  }

  Shape shape_of(const TensorSpec& tensor, std::int64_t rows = kAnySize) const {
    return tensor.holds_a_shape ? tensor.dims : full_shape(tensor.dims, rows);
  }

  bool allows(const TensorSpec& tensor, const Shape& shape) const {
    return (tensor.any_rank || matches(shape_of(tensor), shape)) && tensor.is_an_alternative(shape);
  }
  // Returns a text such as "FP32 [1,3] or [2..8,3]".
  std::string describe(const TensorSpec& tensor) const {
    std::vector<std::string> shapes;
    shapes.reserve(tensor.alternatives.size());
    for (const ShapeRange& range : tensor.alternatives) shapes.push_back(format_range(range));
    if (shapes.empty()) shapes = {tensor.any_rank ? "of any shape" : format_shape(shape_of(tensor))};
    return std::string(name_of(tensor.datatype)) + " " + join(shapes, " or ");
  }
  const std::vector<ControlSpec>& controls() const {
    static const std::vector<ControlSpec> kNone;
    return sequence ? sequence->controls : kNone;
  }

  const std::vector<StateSpec>& states() const {
    static const std::vector<StateSpec> kNone;
    return sequence ? sequence->states : kNone;
  }
};

}  // namespace oipcheck::backends
