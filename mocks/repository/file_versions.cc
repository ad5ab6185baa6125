#include "mocks/repository/file_versions.h"

#include <filesystem>

#include "backends/runtimes/model_files.h"
#include "mocks/repository/triton_rules.h"
#include "oip_model_config.pb.h"

namespace oipcheck::mocks {
namespace {

using Config = inference::ModelConfig;

// Returns the path of a version's model file, or an empty one. A file of no bytes only marks the place.
std::string file_of(const Config& config, const ModelFolder& folder, std::int64_t version) {
  const auto names = folder.versions.find(version);
  if (names == folder.versions.end()) return "";
  const auto suits = [&](const std::string& name) { return backends::backend_for(name) == config.backend(); };
  const auto found = std::ranges::find_if(names->second, suits);
  std::string name = config.default_model_filename();
  if (name.empty() && found != names->second.end()) name = *found;
  if (!backends::stays_within_folder(name)) return "";
  std::filesystem::path path = std::filesystem::path(folder.path) / std::to_string(version) / name;
  std::error_code error;
  // Triton takes a folder for an ONNX model of several files.
  if (config.backend() == backends::kOnnxBackend && std::filesystem::is_directory(path, error))
    path /= "model.onnx";
  return std::filesystem::is_empty(path, error) || error ? "" : path.string();
}

Result<backends::ModelSpec> read_version(Config config, const ModelFolder& folder, const std::string& path,
                                         const backends::RuntimeOptions& runtime) {
  OIP_ASSIGN(auto file, backends::open_model_file(config, {path}, runtime));
  backends::CheckedConfig checked =
      backends::check_model_config(config, {.read_file = folder.read_file, .file = std::move(file)});
  if (checked.faults.empty()) return std::move(checked.spec);
  return invalid_argument("{}: {}", printable(path), checked.faults.front().message);
}

bool asks_for_a_gpu(const Config& config) {
  using Group = inference::ModelInstanceGroup;
  return config.optimization().execution_accelerators().gpu_execution_accelerator_size() > 0 ||
         std::ranges::count(config.instance_group(), Group::KIND_GPU, &Group::kind) > 0;
}

}  // namespace

bool use_model_files(const Config& config, const ModelFolder& folder,
                     const std::optional<backends::RuntimeOptions>& runtime, ReadModel& model) {
  const backends::RuntimeOptions options = runtime.value_or(backends::RuntimeOptions());
  if (!backends::runs_a_file(config) || options.made_up_outputs) return false;
  std::vector<backends::ModelSpec> versions;
  for (const std::int64_t version : versions_to_serve(config, folder)) {
    const std::string path = file_of(config, folder, version);
    if (path.empty()) return false;
    Result<backends::ModelSpec> spec = read_version(config, folder, path, options);
    Status status = spec.status();
    if (status.ok() && runtime) status = spec->file->check_runtime();
    if (status.ok()) {
      versions.emplace_back(*std::move(spec)).version = std::to_string(version);
      continue;
    }
    // Whoever has chosen how it is to run does not want made-up outputs.
    const bool chosen = !options.provider.empty() || !options.onnx_library.empty();
    fixtures::Diagnostics& diagnostics = chosen ? model.errors : model.warnings;
    diagnostics.insert({folder.path, {}, status.message()});
    model.note = "is served from its signature, with made-up outputs: " + status.message();
    return chosen;
  }
  model.versions = std::move(versions);
  if (config.backend() == backends::kOnnxBackend && options.provider.empty() && asks_for_a_gpu(config))
    model.note = "runs on the CPU, though its configuration asks for a GPU; see --provider";
  return true;
}

}  // namespace oipcheck::mocks
