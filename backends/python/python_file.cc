#include "backends/python/python_file.h"

#include <filesystem>

#include "backends/codecs/json_writer.h"
#include "backends/codecs/proto_json.h"
#include "backends/models/signature_model.h"
#include "backends/python/python_model.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

namespace fs = std::filesystem;

// A model may import any file beside it or in the folder above, so a change to one of those counts.
std::int64_t last_change_of(const fs::path& file) {
  std::error_code error;
  fs::file_time_type latest = fs::last_write_time(file, error);
  const auto note = [&](const fs::directory_entry& entry) {
    if (entry.is_regular_file(error)) latest = std::max(latest, entry.last_write_time(error));
  };
  std::ranges::for_each(fs::directory_iterator(file.parent_path().parent_path(), error), note);
  for (fs::recursive_directory_iterator entry(file.parent_path(), error), end; entry != end;
       entry.increment(error))
    note(*entry);
  return latest.time_since_epoch().count();
}

Result<std::shared_ptr<PythonProcess>> launcher_for(const PythonOptions& options) {
  if (options.host_socket) return PythonProcess::host(*options.host_socket);
  return PythonProcess::launcher(options.interpreter);
}

// Several instances in the host's one process would share the variables of their module.
void keep_one_instance(inference::ModelConfig& config) {
  if (config.instance_group().empty()) return;
  config.mutable_instance_group()->DeleteSubrange(1, config.instance_group_size() - 1);
  inference::ModelInstanceGroup& group = *config.mutable_instance_group(0);
  group.set_count(1);
  group.mutable_gpus()->Truncate(std::min(group.gpus_size(), 1));
}

// Sends a command that runs code of the model's.
Result<PythonMessage> run_command(PythonProcess& process, JsonWriter& command, std::string_view what,
                                  const PythonOptions& options) {
  Result<PythonMessage> reply = process.ask(command.end_object().take(), options.start_limit());
  if (!reply.ok()) return invalid_argument("the process {} in {}", reply.status().message(), what);
  if (reply->has("error")) return invalid_argument("{}", printable(reply->text("error")));
  return reply;
}

// A model.py that has been imported. It is thread-safe.
class ImportedFile {
 public:
  ImportedFile(std::string path, std::string model, PythonOptions options)
      : path_(std::move(path)), model_(std::move(model)), options_(std::move(options)) {}

  Status import() {
    OIP_ASSIGN(launcher_, launcher_for(options_));
    OIP_ASSIGN(Import first, import_anew());
    completes_config_ = first.completes_config;
    (first.can_be_copied ? template_ : spare_) = std::move(first.process);
    return {};
  }

  // Returns a process that has imported the file, and has done nothing since.
  Result<std::shared_ptr<PythonProcess>> fresh_process() {
    if (template_) {
      if (auto copy = template_->fork(); copy.ok()) return copy;
    }
    std::unique_lock lock(mutex_);
    if (spare_) return std::exchange(spare_, nullptr);
    lock.unlock();
    OIP_ASSIGN(Import again, import_anew());
    return std::move(again.process);
  }

  Status complete(inference::ModelConfig& config) {
    if (!completes_config_) return {};
    OIP_ASSIGN(const auto process, fresh_process());
    JsonWriter command;
    command.begin_object().key("op").string("complete").key("config").string(to_json(config));
    OIP_ASSIGN(const PythonMessage reply, run_command(*process, command, "auto_complete_config", options_));
    inference::ModelConfig completed;
    OIP_TRY(
        from_json(reply.text("config"), completed, UnknownFields::kIgnore).within("auto_complete_config"));
    return apply_completion(completed, config).within("auto_complete_config");
  }

 private:
  struct Import {
    std::shared_ptr<PythonProcess> process;
    bool can_be_copied = false;  // It is false if the import has left a thread running or a file open.
    bool completes_config = false;
  };

  Result<Import> import_anew() const {
    OIP_ASSIGN(const auto launcher, launcher_for(options_));
    OIP_ASSIGN(auto process, launcher->fork());
    JsonWriter command;
    command.begin_object().key("op").string("import").key("file").string(path_).key("model").string(model_);
    OIP_ASSIGN(const PythonMessage reply, run_command(*process, command, "its import", options_));
    return Import{std::move(process), reply.flag("can_be_copied"), reply.flag("completes_config")};
  }

  const std::string path_;
  const std::string model_;
  const PythonOptions options_;
  std::shared_ptr<PythonProcess> launcher_;
  std::shared_ptr<PythonProcess> template_;
  bool completes_config_ = false;
  std::mutex mutex_;
  std::shared_ptr<PythonProcess> spare_;
};

// A file is imported once, however many fixtures and cases use it.
Result<std::shared_ptr<ImportedFile>> import_once(const std::string& path, std::int64_t modified,
                                                  const std::string& model, const PythonOptions& options) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<ImportedFile>> imports;
  const std::scoped_lock lock(mutex);
  std::erase_if(imports, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<ImportedFile>& known = imports[fmt::format("{} {}\n{}", modified, options.interpreter, path)];
  if (auto imported = known.lock()) return imported;
  auto imported = std::make_shared<ImportedFile>(path, model, options);
  OIP_TRY(imported->import());
  known = imported;
  return imported;
}

class PythonFile final : public ModelFile {
 public:
  // With no import, the outputs are made up.
  PythonFile(Facts facts, std::shared_ptr<ImportedFile> imported, PythonOptions options)
      : ModelFile(std::move(facts)), imported_(std::move(imported)), options_(std::move(options)) {}

  std::unique_ptr<Model> load(const ModelSpec& spec, ModelResources resources) const override {
    if (!imported_) return make_request_model(spec, answer_from_signature, std::move(resources));
    const PythonSource source{[imported = imported_] { return imported->fresh_process(); },
                              fs::path(facts().path).parent_path().parent_path(), options_};
    return make_python_model(spec, source, std::move(resources));
  }

 private:
  const std::shared_ptr<ImportedFile> imported_;
  const PythonOptions options_;
};

}  // namespace

Result<std::shared_ptr<const ModelFile>> open_python(inference::ModelConfig& config, const std::string& path,
                                                     const PythonOptions& options) {
  ModelFile::Facts facts{
      .is_python = true, .calls_models = true, .path = fs::absolute(path).lexically_normal()};
  if (std::error_code error; !fs::is_regular_file(path, error))
    return not_found("{}", error ? error.message() : "not a regular file");
  if (!is_utf8(facts.path)) return invalid_argument("the path is not UTF-8");
  std::shared_ptr<ImportedFile> imported;
  if (options.interpreter.empty()) {
    facts.computes = false;
    facts.note = "is served from its signature, with made-up outputs; --python would run its code";
  } else {
    facts.modified = last_change_of(facts.path);
    OIP_ASSIGN(imported, import_once(facts.path, facts.modified, config.name(), options));
    OIP_TRY(imported->complete(config));
    if (options.host_socket) keep_one_instance(config);
  }
  return {std::make_shared<const PythonFile>(std::move(facts), std::move(imported), options)};
}

}  // namespace oipcheck::backends
