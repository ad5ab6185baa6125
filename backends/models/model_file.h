#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/models/model.h"
#include "backends/models/model_spec.h"
#include "backends/system/whole_file.h"

// A ModelFile is a model that comes as a file, such as an ONNX graph or a Triton backend's library.
namespace oipcheck::backends {

// These backends run a file.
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
    bool computes = true;       // If false, its outputs are made up.
    bool is_a_library = false;  // A library is a Triton backend, and has no signature.
    bool uses_cuda = false;     // It is a library that names CUDA's runtime or driver.
    bool is_python = false;     // A model.py has no signature either.
    bool calls_models = false;  // Its code may send requests to other models.
    // A saved failure needs the rest to declare the model again.
    std::string path;  // The path is empty if the file is built in.
    FileReader read;
    std::map<std::string, std::string> backend_config;
  };

  explicit ModelFile(Facts facts) : facts_(std::move(facts)) {}
  virtual ~ModelFile() = default;

  const Facts& facts() const { return facts_; }
  // Checks quickly that the model can run. Unimplemented means that this machine lacks the runtime.
  virtual Status check_runtime() const { return {}; }
  // Does the slow part of loading, which is otherwise left to the first request.
  virtual Status prepare() const { return {}; }
  // Returns an output's shape as the runtime works it out, which may fix a size that the signature leaves
  // open.
  virtual Result<Shape> inferred_shape(const std::string& /*output*/) const {
    return unimplemented("this kind of model infers no shapes");
  }
  virtual std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const = 0;

 private:
  Facts facts_;
};

// Declares the tensors that the spec leaves out, and refuses those that contradict the file.
Status adopt_signature(const Signature& signature, ModelSpec& spec);

// Returns a file's tensor as a configuration declares it: with no batch dimension, and [1] for what is then a
// scalar.
TensorSpec as_declared(TensorSpec tensor, bool batched);

// Converts a shape that fits `from` into the form of `to`. Variable sizes keep their order.
Result<Shape> reshaped(const Shape& shape, const Shape& from, Shape to);

// These apply a tensor's `reshape`, in each direction. A shape that does not fit stays as it is.
Shape shape_for_model(const ModelSpec& spec, const TensorSpec& input, const Shape& shape);
Shape shape_for_client(const ModelSpec& spec, const TensorSpec& output, const Shape& shape);

// Whether nothing computes the model's outputs, and no stub gives them.
bool makes_up_outputs(const ModelSpec& spec);

inline bool runs_a_library(const ModelSpec& spec) {
  return spec.file && spec.file->facts().is_a_library && !spec.stubs;
}

}  // namespace oipcheck::backends
