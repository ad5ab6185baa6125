#include "backends/runtimes/onnx_model.h"

#include <filesystem>
#include <mutex>
#include <set>

#include "backends/models/function_model.h"
#include "backends/runtimes/file_kinds.h"
#include "backends/runtimes/onnx_graph.h"
#include "backends/runtimes/onnx_session.h"

namespace oipcheck::backends {
namespace {

using Onnx = files::OnnxModel;

std::optional<TensorSpec> spec_of(const Onnx::Value& value) {
  const bool optional = value.type().has_optional_type();
  const Onnx::Tensor& type =
      (optional ? value.type().optional_type().elem_type() : value.type()).tensor_type();
  const std::optional<DataType> datatype = datatype_of_onnx(type.elem_type());
  if (!datatype || !is_utf8(value.name())) return std::nullopt;
  TensorSpec tensor{
      .name = value.name(), .datatype = *datatype, .optional = optional, .any_rank = !type.has_shape()};
  for (const Onnx::Dimension& size : type.shape().dim())
    tensor.dims.push_back(std::max(size.dim_value(), kAnySize));
  if (tensor.any_rank) tensor.dims = {kAnySize};
  return tensor;
}

// ONNX Runtime would read any file that a model names, and hand it out as a tensor.
Status check_weight_files(const ModelSource& source, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    // With this name, it would read the memory of the process.
    if (name.find("_ORT_MEM_ADDR_") != std::string::npos)
      return invalid_argument("{} is no file of weights", cite(name));
    OIP_TRY(source.check_access(std::filesystem::path(source.path).parent_path() / name)
                .within("its weights in " + cite(name)));
  }
  return {};
}

// Weights are often fetched at deployment, so their absence is no fault of the model.
Status check_weights_are_here(const ModelSource& source, const std::set<std::string>& names) {
  for (const std::string& name : names) {
    const std::filesystem::path path = std::filesystem::path(source.path).parent_path() / name;
    if (std::error_code error; !std::filesystem::exists(path, error))
      return unavailable("its weights in {} are missing", cite(name));
    if (is_git_lfs_pointer(source.read, path))
      return unavailable("its weights in {} are a Git LFS pointer; run git lfs pull", cite(name));
  }
  return {};
}

Result<ModelFile::Facts> read_facts(const Onnx& model, const FileBytes& file) {
  // Older files list their weights as inputs too.
  std::set<std::string_view> weights;
  for (const auto& weight : model.graph().initializer()) weights.insert(weight.name());
  for (const auto& weight : model.graph().sparse_initializer()) weights.insert(weight.values().name());
  ModelFile::Facts facts{.modified = file.modified};
  for (const Onnx::Value& input : model.graph().input()) {
    if (weights.contains(input.name())) continue;
    const auto tensor = spec_of(input);
    if (!tensor)
      return invalid_argument("input {} is not a tensor of a datatype that the protocol has",
                              cite(input.name()));
    facts.signature.inputs.push_back(*tensor);
  }
  std::vector<TensorSpec> left_out;
  for (const Onnx::Value& output : model.graph().output()) {
    if (const auto tensor = spec_of(output)) {
      facts.signature.outputs.push_back(*tensor);
    } else {
      left_out.push_back({output.name()});
    }
  }
  if (!left_out.empty())
    facts.note = fmt::format("is served without {}, which the protocol cannot carry", names_of(left_out));
  return facts;
}

class OnnxFile final : public ModelFile {
 public:
  OnnxFile(Facts facts, ModelSource source, std::set<std::string> weight_files, RuntimeOptions options)
      : ModelFile(std::move(facts)),
        source_(std::move(source)),
        weight_files_(std::move(weight_files)),
        options_(std::move(options)) {}

  Status check_runtime() const override { return check_onnx_runtime(options_); }
  Status prepare() const override {
    const Status& status = session().status();
    return status.code() == Code::kUnimplemented ? status : status.within(printable(source_.path));
  }
  Result<Shape> inferred_shape(const std::string& output) const override {
    OIP_TRY(prepare());
    return (*session())->output_shape(output);
  }
  std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const override {
    return make_function_model(spec, std::bind_front(&OnnxFile::run, this), std::move(resources));
  }

 private:
  const Result<std::unique_ptr<OnnxSession>>& session() const {
    std::call_once(started_, [this] { session_ = start(); });
    return session_;
  }

  Result<std::unique_ptr<OnnxSession>> start() const {
    OIP_TRY(check_runtime());
    OIP_TRY(check_weights_are_here(source_, weight_files_));
    return start_onnx_session(source_, options_);
  }

  Result<std::vector<Tensor>> run(const ModelSpec& spec, std::vector<Tensor> inputs) const {
    if (const Status status = prepare(); !status.ok()) return internal_error("{}", status.message());
    for (Tensor& input : inputs) {
      const TensorSpec* declared = find_named(spec.inputs, input.name);
      if (declared == nullptr || !declared->reshape || declared->ragged) continue;
      OIP_ASSIGN(input.shape,
                 reshaped(input.shape, spec.shape_of(*declared), spec.full_shape(*declared->reshape)));
    }
    std::vector<std::string> names(spec.outputs.size());
    std::ranges::transform(spec.outputs, names.begin(), &TensorSpec::name);
    for (const StateSpec& state : spec.states()) {
      if (find_named(spec.outputs, state.output_name) == nullptr) names.push_back(state.output_name);
    }
    OIP_ASSIGN(std::vector<Tensor> outputs, (*session())->run(inputs, names));
    for (Tensor& output : outputs) {
      const TensorSpec* declared = find_named(spec.outputs, output.name);
      if (declared == nullptr || !declared->reshape || !declared->ragged_source.empty()) continue;
      OIP_ASSIGN(output.shape,
                 reshaped(output.shape, spec.full_shape(*declared->reshape), spec.shape_of(*declared)));
    }
    return outputs;
  }

  ModelSource source_;
  std::set<std::string> weight_files_;
  RuntimeOptions options_;
  mutable std::once_flag started_;
  mutable Result<std::unique_ptr<OnnxSession>> session_{Status()};
};

}  // namespace

Result<std::shared_ptr<const ModelFile>> open_onnx(const ModelSource& source, const RuntimeOptions& options) {
  // A thousand cases with one oracle share one session.
  static std::mutex mutex;
  struct OpenFile {
    std::weak_ptr<const ModelFile> file;
    std::set<std::string> weight_files;
  };
  static std::map<std::string, OpenFile> open_files;
  OIP_ASSIGN(const FileBytes contents, source.read(source.path, kMaxModelFileBytes));
  const std::scoped_lock lock(mutex);
  OpenFile& known = open_files[fmt::format("{} {} {} {} {}\n{}\n{}", source.on_disk, contents.bytes.size(),
                                           options.provider, options.device_id, options.engine_cache,
                                           options.calibration_table, source.path)];
  if (auto file = known.file.lock(); file && file->facts().modified == contents.modified) {
    OIP_TRY(check_weight_files(source, known.weight_files));
    return file;
  }
  OIP_ASSIGN(const Onnx model, parse_onnx(contents.bytes));
  std::set<std::string> weight_files = weight_files_of(model);
  OIP_TRY(check_weight_files(source, weight_files));
  OIP_ASSIGN(ModelFile::Facts facts, read_facts(model, contents));
  facts.path = source.path;
  facts.read = source.read;
  const std::shared_ptr<const ModelFile> file =
      std::make_shared<OnnxFile>(std::move(facts), source, weight_files, options);
  known = {file, std::move(weight_files)};
  return file;
}

}  // namespace oipcheck::backends
