#include "backends/runtimes/coreml.h"

#include <filesystem>

#include "backends/codecs/json_reader.h"
#include "backends/models/model_config.h"
#include "backends/models/signature_model.h"
#include "backends/runtimes/coreml_signature.h"
#include "backends/runtimes/file_kinds.h"

namespace oipcheck::backends {
namespace {

constexpr const char* kManifest = "Manifest.json";

class CoreMlFile final : public ModelFile {
 public:
  using ModelFile::ModelFile;

  std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const override {
    return make_request_model(spec, answer_from_signature, std::move(resources));
  }
};

// Returns the path of the model within the package.
Result<std::string> root_model_of(const ModelSource& package) {
  OIP_ASSIGN(const FileBytes text,
             package.read(std::filesystem::path(package.path) / kManifest, kMaxJsonBytes));
  OIP_ASSIGN(const JsonDocument manifest, JsonDocument::parse(text.bytes));
  const auto member = [](const JsonValue* object, std::string_view key) {
    return object != nullptr && object->is(JsonValue::Kind::kObject) ? object->find(key) : nullptr;
  };
  const JsonValue* id = member(&manifest.root(), "rootModelIdentifier");
  const JsonValue* path =
      id == nullptr ? nullptr
                    : member(member(member(&manifest.root(), "itemInfoEntries"), id->text()), "path");
  if (path == nullptr) return invalid_argument("it names no root model");
  if (!stays_within_folder(path->text()))
    return invalid_argument("the path {} leaves the package", cite(path->text()));
  return "Data/" + std::string(path->text());
}

Result<ModelFile::Facts> read_model(const FileReader& read, const std::string& path) {
  OIP_ASSIGN(const FileBytes file, read(path, kMaxModelFileBytes));
  OIP_ASSIGN(ModelFile::Facts facts, read_coreml_signature(file.bytes));
  facts.modified = file.modified;
  // In a package, this is the one file that counts, and so the one that a saved failure takes along.
  facts.path = path;
  return facts;
}

Result<ModelFile::Facts> read_package(const ModelSource& package) {
  const Result<std::string> root = root_model_of(package);
  OIP_TRY(root.status().within(kManifest));
  Result<ModelFile::Facts> facts = read_model(package.read, std::filesystem::path(package.path) / *root);
  OIP_TRY(facts.status().within(printable(*root)));
  return facts;
}

}  // namespace

Result<std::shared_ptr<const ModelFile>> open_coreml(const ModelSource& source,
                                                     const RuntimeOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  std::error_code error;
  const bool package = source.on_disk ? std::filesystem::is_directory(source.path, error)
                                      : source.path.ends_with(".mlpackage");
  OIP_ASSIGN(ModelFile::Facts facts, package ? read_package(source) : read_model(source.read, source.path));

  facts.read = source.read;
  facts.note = fmt::format(
      "{}, for the compute units {}; Core ML does not run here, so its outputs are made up{}",
      describe_load_time(std::chrono::steady_clock::now() - start), options.compute_units, facts.note);
  return {std::make_shared<CoreMlFile>(std::move(facts))};
}

std::string describe_load_time(std::chrono::duration<double> time) {
  constexpr std::chrono::seconds kSlow(10);
  return fmt::format(
      "was read in {:.3f} s{}", time.count(),
      time > kSlow ? " (slow: a .mlpackage keeps its weights apart, and is read at once)" : "");
}

}  // namespace oipcheck::backends
