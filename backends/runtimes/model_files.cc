#include "backends/runtimes/model_files.h"

#include <filesystem>

#include "backends/runtimes/coreml.h"
#include "backends/runtimes/onnx_model.h"
#include "backends/runtimes/tokenizer.h"
#include "backends/tensor/text.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

constexpr std::string_view kOnnxPlatform = "onnxruntime_onnx";

std::filesystem::path last_part_of(const std::string& path) {
  return (std::filesystem::path(path) / "").parent_path().filename();
}

template <typename Messages>
void fill_in(const std::vector<TensorSpec>& tensors, bool batched, Messages& declared) {
  for (auto& message : declared) {
    const TensorSpec* found = find_named(tensors, message.name());
    if (found == nullptr) continue;
    if (message.data_type() == inference::TYPE_INVALID)
      message.set_data_type(static_cast<inference::DataType>(config_number_of(found->datatype)));
    if (!message.dims().empty()) continue;
    const TensorSpec tensor = as_declared(*found, batched);
    message.mutable_dims()->Add(tensor.dims.begin(), tensor.dims.end());
    if (tensor.dims.empty()) message.add_dims(1);
    if (tensor.dims.empty() || tensor.reshape) message.mutable_reshape();
  }
}

Result<std::shared_ptr<const ModelFile>> open(inference::ModelConfig& config, const ModelSource& source,
                                              const RuntimeOptions& options) {
  if (config.backend() == kTokenizerBackend) return open_tokenizer(config, source);
  if (config.backend() == kCoreMlBackend) return open_coreml(source, options);
  if (config.platform().empty()) config.set_platform(std::string(kOnnxPlatform));
  return open_onnx(source, options);
}

Result<std::shared_ptr<const ModelFile>> open_python_source(inference::ModelConfig& config,
                                                            const ModelSource& source,
                                                            const RuntimeOptions& options) {
  if (source.path.empty()) return invalid_argument("backend python needs a 'file', which is its model.py");
  OIP_TRY(source.check_access(source.path).within(printable(source.path)));
  auto file = open_python(config, source.path, options.python);
  if (!file.ok()) return file.status().within(printable(source.path));
  return file;
}

}  // namespace

std::string_view backend_for(const std::string& path) {
  const std::string extension = to_lower(last_part_of(path).extension().string());
  if (extension == ".onnx") return kOnnxBackend;
  if (extension == ".model") return kTokenizerBackend;
  return extension == ".mlmodel" || extension == ".mlpackage" ? kCoreMlBackend : "";
}

bool runs_a_file(const inference::ModelConfig& config) {
  const std::string& backend = config.backend();
  return backend == kOnnxBackend || backend == kTokenizerBackend || backend == kCoreMlBackend ||
         (backend.empty() && config.platform() == kOnnxPlatform);
}

Result<std::shared_ptr<const ModelFile>> open_model_file(inference::ModelConfig& config,
                                                         const ModelSource& source,
                                                         const RuntimeOptions& options) {
  if (config.backend() == kPythonBackend) return open_python_source(config, source, options);
  if (config.backend().empty())
    config.set_backend(std::string(runs_a_file(config) ? kOnnxBackend : backend_for(source.path)));
  if (config.backend().empty())
    return invalid_argument(
        "{}: the name does not end in .onnx, .model, .mlmodel or .mlpackage, so name a backend",
        printable(source.path));
  if (!runs_a_file(config)) return invalid_argument("backend {} takes no file", cite(config.backend()));
  if (source.path.empty() && config.backend() != kTokenizerBackend)
    return invalid_argument("backend {} needs a 'file'", config.backend());
  auto file = open(config, source, options);
  if (!file.ok()) return source.path.empty() ? file.status() : file.status().within(printable(source.path));
  const Signature& signature = (*file)->facts().signature;
  fill_in(signature.inputs, config.max_batch_size() > 0, *config.mutable_input());
  fill_in(signature.outputs, config.max_batch_size() > 0, *config.mutable_output());
  return file;
}

Result<std::vector<ModelSpec>> models_in_file(const ModelSource& source, const RuntimeOptions& options) {
  std::vector<std::string> names{printable(last_part_of(source.path).stem().string())};
  if (backend_for(source.path) == kTokenizerBackend) names = {kPreprocessing, kPostprocessing};
  std::vector<ModelSpec> models;
  for (const std::string& name : names) {
    inference::ModelConfig config;
    config.set_name(name);
    OIP_ASSIGN(auto file, open_model_file(config, source, options));
    CheckedConfig checked = check_model_config(config, {.file = std::move(file)});
    if (!checked.faults.empty())
      return invalid_argument("{}: {}", printable(source.path), checked.faults.front().message);
    models.push_back(std::move(checked.spec));
  }
  return models;
}

Result<ModelSpec> oracle_in_file(const ModelSource& source, const RuntimeOptions& options) {
  OIP_ASSIGN(std::vector<ModelSpec> models, models_in_file(source, options));
  for (TensorSpec& output : models.front().outputs) output.any_rank = true;
  return std::move(models.front());
}

}  // namespace oipcheck::backends
