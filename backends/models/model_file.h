#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"
#include "backends/system/whole_file.h"

namespace oipcheck::backends {

// The backends that run a file.
inline constexpr std::string_view kOnnxBackend = "onnxruntime";
inline constexpr std::string_view kTokenizerBackend = "tokenizer";
inline constexpr std::string_view kCoreMlBackend = "coreml";

// A model file's tensors, with any batch dimension among their dims.
struct Signature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

// A model that someone else has made, read as far as its signature. Thread-safe.
class ModelFile {
 public:
  struct Facts {
    Signature signature;
    std::string note;  // What a user should know of how it is served.
    std::int64_t modified = 0;
    bool computes = true;       // Or else its outputs are made up.
    bool is_a_library = false;  // A Triton backend, which has no signature.
    // To declare it again:
    std::string path;  // Empty if it is built in.
    FileReader read;
    std::map<std::string, std::string> backend_config;
  };

  explicit ModelFile(Facts facts) : facts_(std::move(facts)) {}
  virtual ~ModelFile() = default;

  const Facts& facts() const { return facts_; }
  // Quick. Unimplemented means that this machine lacks the runtime.
  virtual Status check_runtime() const { return {}; }
  // Does the slow part of loading, which is otherwise left to the first request.
  virtual Status prepare() const { return {}; }
  virtual std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const = 0;

 private:
  Facts facts_;
};

// Declares the tensors that the spec leaves out, and refuses those that contradict the file.
Status adopt_signature(const Signature& signature, ModelSpec& spec);

// A file's tensor as a configuration declares it: with no batch dimension, and [1] for what is then a scalar.
TensorSpec as_declared(TensorSpec tensor, bool batched);

// A shape that fits `from`, as `to` has it. Variable sizes keep their order.
Result<Shape> reshaped(const Shape& shape, const Shape& from, Shape to);

inline bool runs_a_library(const ModelSpec& spec) {
  return spec.file && spec.file->facts().is_a_library && !spec.stubs;
}

}  // namespace oipcheck::backends
