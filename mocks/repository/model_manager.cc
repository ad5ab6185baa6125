#include "mocks/repository/model_manager.h"

#include <google/protobuf/util/message_differencer.h>

#include "backends/codecs/grpc_parse.h"
#include "backends/models/builtin_backends.h"
#include "backends/models/model_file.h"
#include "backends/tensor/text.h"
#include "oip_model_config.pb.h"

namespace oipcheck::mocks {
namespace {

// Clients can send models of their own.
constexpr std::size_t kMaxModels = 4096;

bool read_alike(const backends::ModelSpec& left, const backends::ModelSpec& right) {
  const auto same_file = [](const auto& one, const auto& other) {
    return one && other ? *one == *other : one == other;
  };
  const auto modified = [](const backends::ModelSpec& spec) {
    return spec.file ? spec.file->facts().modified : 0;
  };
  // Configurations are not compared as bytes, since a map's entries come in any order.
  return left.version == right.version && modified(left) == modified(right) &&
         google::protobuf::util::MessageDifferencer::Equals(
             *parse_grpc<inference::ModelConfig>(left.config),
             *parse_grpc<inference::ModelConfig>(right.config)) &&
         std::ranges::equal(left.outputs, right.outputs, same_file, &backends::TensorSpec::labels,
                            &backends::TensorSpec::labels) &&
         std::ranges::equal(left.states(), right.states(), same_file, &backends::StateSpec::initial_bytes,
                            &backends::StateSpec::initial_bytes);
}

std::string how_served(const ReadModel& model) {
  const backends::ModelSpec& spec = model.versions.back();
  if (spec.stubs) return "answers from " + count_of(spec.stubs->size(), "stub");
  if (!model.note.empty()) return model.note;
  if (spec.file) return spec.file->facts().note;
  if (spec.backend != backends::kSignatureBackend || model.runtime.empty() || model.runtime == spec.backend)
    return "";
  return fmt::format("needs the runtime {}, so it is served from its signature, with made-up outputs",
                     cite(model.runtime));
}

}  // namespace

std::set<std::string> ModelManager::names(const RepositoryReader& reader) const {
  std::set<std::string> names = reader.names();
  for (const backends::ModelSpec& model : sources_.declared) names.insert(model.name);
  for (const auto& [name, known] : known_) names.insert(name);
  return names;
}

Status ModelManager::check_control() const {
  if (control_ != ModelControl::kNone) return {};
  return unavailable("loading and unloading are switched off; see --model-control");
}

std::vector<std::string> ModelManager::start() {
  std::vector<std::string> notes;
  if (control_ == ModelControl::kExplicit) return notes;
  const std::scoped_lock lock(mutex_);
  RepositoryReader reader(sources_.repositories, sources_.runtime);
  for (const std::string& name : names(reader)) {
    const Result<std::string> how = install(name, reader);
    if (!how.ok() || !how->empty())
      notes.push_back(fmt::format("model {} {}", cite(name),
                                  how.ok() ? *how : "is not served: " + how.status().message()));
  }
  return notes;
}

Result<std::string> ModelManager::install(const std::string& name, RepositoryReader& reader,
                                          const ModelOverride& sent) {
  const backends::ModelSpec* declared = sent.files.empty() ? find_named(sources_.declared, name) : nullptr;
  ModelOverride made = sent;
  // A declared model has no folder, so one is made up for a config that replaces its own.
  if (declared != nullptr && sent.config_json) made.files["1/" + name] = "";
  ReadModel model;
  if (declared != nullptr && !sent.config_json) {
    model.versions = {*declared};
  } else {
    model = reader.read(name, made);
  }
  for (backends::ModelSpec& version : model.versions)
    fixtures::attach_stubs(sources_.stubs, version, model.errors);
  if (model.versions.empty() || !model.errors.empty()) {
    if (sent.files.empty() && !known_[name].loaded) known_[name].why_absent = model.why_not_served();
    return invalid_argument("{}", model.why_not_served());
  }
  // As in Triton, a load that changes nothing leaves sequences and statistics alone.
  const bool unchanged = known_[name].loaded && !sent.config_json &&
                         std::ranges::equal(known_[name].versions, model.versions, read_alike);
  Status status;
  if (!unchanged) status = engine_.call(&Engine::replace_model, name, model.versions);
  if (!status.ok()) {
    known_[name].why_absent = status.message();
    return status;
  }
  known_[name] = {.loaded = true, .steps = model.steps, .versions = model.versions};
  for (const std::string& step : model.steps) {
    // One whose tensors only its runtime knows stays absent, and the ensemble does without it.
    if (!known_[step].loaded) static_cast<void>(install(step, reader));
  }
  return how_served(model);
}

Status ModelManager::load(const std::string& name, const ModelOverride& sent) {
  OIP_TRY(check_control());
  if (!sent.files.empty() && !sent.config_json)
    return invalid_argument("files can be sent only with a config");
  if (!backends::stays_within_folder(name) || (!sent.files.empty() && name.find('/') != std::string::npos))
    return invalid_argument("{} is not a model's name", cite(name));
  const std::scoped_lock lock(mutex_);
  RepositoryReader reader(sources_.repositories, sources_.runtime);
  Status status;
  if (sent.files.empty() && !reader.has(name) && find_named(sources_.declared, name) == nullptr) {
    status = not_found("the repository has no such model");
  } else if (!known_.contains(name) && known_.size() >= kMaxModels) {
    return unavailable("the server already knows the limit of {} models", kMaxModels);
  } else {
    status = install(name, reader, sent).status();
  }
  return status.within("failed to load " + cite(name)).because(Cause::kLoadFailed);
}

Status ModelManager::unload(const std::string& name, bool with_steps) {
  OIP_TRY(check_control());
  const std::scoped_lock lock(mutex_);
  if (!known_.contains(name)) return {};
  OIP_TRY(remove(name, "unloaded"));
  if (!with_steps) return {};
  for (const std::string& step : known_[name].steps) OIP_TRY(remove(step, "unloaded"));
  return {};
}

Status ModelManager::remove(const std::string& name, const std::string& reason) {
  if (!std::exchange(known_[name].loaded, false)) return {};
  known_[name].why_absent = reason;
  for (const auto& [other, known] : known_) {
    if (std::ranges::count(known.steps, name) > 0)
      OIP_TRY(remove(other, fmt::format("its step {} was unloaded", cite(name))));
  }
  return engine_.call(&Engine::replace_model, name, std::vector<backends::ModelSpec>());
}

std::vector<ModelManager::Absence> ModelManager::absences() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Absence> absences;
  for (const std::string& name : names(RepositoryReader(sources_.repositories))) {
    const auto known = known_.find(name);
    if (known != known_.end() && known->second.loaded) continue;
    Absence& absence = absences.emplace_back(Absence{printable(name)});
    if (known == known_.end()) continue;
    absence.reason = known->second.why_absent;
    for (const backends::ModelSpec& version : known->second.versions)
      absence.versions.push_back(version.version);
  }
  return absences;
}

}  // namespace oipcheck::mocks
