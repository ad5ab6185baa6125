#include "mocks/repository/model_manager.h"

#include <google/protobuf/util/message_differencer.h>

#include "backends/codecs/grpc_parse.h"
#include "backends/models/added_stubs.h"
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

std::string how_served(const fixtures::ReadModel& model) {
  const backends::ModelSpec& spec = model.versions.back();
  if (spec.stubs) return "answers from " + count_of(spec.stubs->size(), "stub");
  if (!model.note.empty()) return model.note;
  if (spec.file) return spec.file->facts().note;
  if (spec.backend == backends::kStubBackend && !spec.from_repository && spec.outputs.empty())
    return "has neither stubs nor declared outputs, so it refuses every request";
  if (spec.backend != backends::kSignatureBackend || model.runtime.empty() || model.runtime == spec.backend)
    return "";
  return fmt::format("needs the runtime {}, so it is served from its signature, with made-up outputs",
                     cite(model.runtime));
}

Status load_onnx_files(const fixtures::ReadModel& model) {
  for (const backends::ModelSpec& spec : model.versions) {
    if (spec.file && !spec.stubs && spec.backend == backends::kOnnxBackend) OIP_TRY(spec.file->prepare());
  }
  return {};
}

}  // namespace

std::set<std::string> ModelManager::names(const fixtures::RepositoryReader& reader) const {
  std::set<std::string> names = reader.names();
  for (const backends::ModelSpec& model : sources_.declared) names.insert(model.name);
  for (const auto& [name, known] : known_) names.insert(name);
  return names;
}

std::set<std::string> ModelManager::all_names() const {
  const Change change = begin_change();
  return names(change.reader);
}

Status ModelManager::check_control() const {
  if (control_ != ModelControl::kNone) return {};
  return unavailable("loading and unloading are switched off; see --model-control");
}

ModelManager::Change ModelManager::begin_change() const {
  return {std::unique_lock(mutex_),
          fixtures::RepositoryReader(sources_.repositories, sources_.repository_options())};
}

std::vector<std::string> ModelManager::start() {
  std::vector<std::string> notes;
  if (control_ == ModelControl::kExplicit) return notes;
  Change change = begin_change();
  for (const std::string& name : names(change.reader)) {
    const Result<std::string> how = install(name, change);
    if (!how.ok() || !how->empty())
      notes.push_back(fmt::format("model {} {}", cite(name),
                                  how.ok() ? *how : "is not served: " + how.status().message()));
    if (!change.reader.has(name)) continue;
    known_[name].broken_at_start = !change.reader.read(name).errors.empty() && !how.ok();
    if (!how.ok()) continue;
    for (const fixtures::Diagnostic& refusal : change.reader.read(name).refusals) {
      notes.push_back(fmt::format("model {} is served, but Triton would refuse it: {}: {}", cite(name),
                                  fixtures::format_place(refusal.file, refusal.at), refusal.message));
    }
  }
  known_at_start_ = known_;
  changed_since_start_.clear();
  return notes;
}

fixtures::ReadModel ModelManager::read(const std::string& name, const backends::ModelOverride& sent,
                                       Change& change) const {
  const backends::ModelSpec* declared = sent.files.empty() ? find_named(sources_.declared, name) : nullptr;
  fixtures::ReadModel model;
  if (declared != nullptr && !sent.config_json) {
    model.versions = {*declared};
    for (const backends::EnsembleStep& step : declared->steps) model.steps.push_back(step.model);
  } else {
    backends::ModelOverride made = sent;
    // A declared model has no folder, so one is made up for a config that replaces its own.
    if (declared != nullptr) made.files["1/" + name] = "";
    model = change.reader.read(name, made);
  }
  for (backends::ModelSpec& version : model.versions)
    fixtures::attach_stubs(sources_.stubs, version, model.errors);
  return model;
}

Result<std::string> ModelManager::install(const std::string& name, Change& change,
                                          const backends::ModelOverride& sent) {
  if (change.failed.contains(name)) return change.failed.at(name);
  const fixtures::ReadModel model = read(name, sent, change);
  Status status;
  if (model.versions.empty() || !model.errors.empty())
    status = invalid_argument("{}", model.why_not_served());
  if (status.ok() && as_triton_) status = load_onnx_files(model);
  if (status.ok()) status = install_steps(model, change);
  // As in Triton, a load that changes nothing leaves sequences and statistics alone.
  const auto known = known_.find(name);
  const bool unchanged = known != known_.end() && known->second.loaded && !sent.config_json &&
                         std::ranges::equal(known->second.versions, model.versions, read_alike);
  if (status.ok() && !unchanged) status = replace_in_engine(name, model.versions, change);
  if (!status.ok()) {
    if (sent.files.empty() && !known_[name].loaded) known_[name].why_absent = status.message();
    return change.failed[name] = status;
  }
  Known& installed = known_[name];
  installed = {
      .loaded = true, .by_name = installed.by_name, .steps = model.steps, .versions = model.versions};
  return how_served(model);
}

Status ModelManager::install_steps(const fixtures::ReadModel& model, Change& change) {
  for (const std::string& step : model.steps) {
    if (known_[step].loaded) continue;
    const Status status = install(step, change).status();
    // An ensemble that answers from stubs or from its signature does without its steps.
    if (model.versions.back().runs_steps()) OIP_TRY(status.within(fmt::format("its step {}", cite(step))));
  }
  return {};
}

void ModelManager::revive_ensembles(Change& change) {
  const auto is_loaded = [this](const std::string& step) { return known_[step].loaded; };
  for (bool revived = true; std::exchange(revived, false);) {
    for (auto& [name, known] : known_) {
      if (!known.awaits_a_step || !std::ranges::all_of(known.steps, is_loaded)) continue;
      known.awaits_a_step = false;
      if (install(name, change).ok()) revived = true;
    }
  }
}

Status ModelManager::replace_in_engine(const std::string& name, std::vector<backends::ModelSpec> versions,
                                       Change& change) {
  on_changed_.wait(change.lock, [&] { return !changing_.contains(name); });
  changing_.insert(name);
  changed_since_start_.insert(name);
  change.lock.unlock();
  Status status = engine_.call(&Engine::replace_model, name, std::move(versions));
  change.lock.lock();
  changing_.erase(name);
  on_changed_.notify_all();
  return status;
}

// A stream that an earlier test has left open must not hold up the next.
Status ModelManager::replace_without_delay(const std::string& name, std::vector<backends::ModelSpec> versions,
                                           Change& change) {
  OIP_TRY(engine_.call([&](Engine& running) {
    running.skip_delays_of(name);
    return Status();
  }));
  return replace_in_engine(name, std::move(versions), change);
}

Status ModelManager::load(const std::string& name, const backends::ModelOverride& sent) {
  OIP_TRY(check_control());
  if (!sent.files.empty() && !sent.config_json)
    return invalid_argument("files can be sent only with a config");
  if (!backends::stays_within_folder(name) || (!sent.files.empty() && name.find('/') != std::string::npos))
    return invalid_argument("{} is not a model's name", cite(name));
  Change change = begin_change();
  Status status;
  if (sent.files.empty() && !change.reader.has(name) && find_named(sources_.declared, name) == nullptr) {
    status = not_found("the repository has no such model");
  } else if (!known_.contains(name) && known_.size() >= kMaxModels) {
    return unavailable("the server already knows the limit of {} models", kMaxModels);
  } else {
    status = install(name, change, sent).status();
  }
  if (status.ok()) {
    known_[name].by_name = true;
    revive_ensembles(change);
  }
  return status.within("failed to load " + cite(name)).because(Cause::kLoadFailed);
}

Status ModelManager::unload(const std::string& name, bool with_steps) {
  OIP_TRY(check_control());
  Change change = begin_change();
  if (!known_.contains(name)) return {};
  known_[name].by_name = false;
  known_[name].awaits_a_step = false;
  known_[name].broken_at_start = false;
  OIP_TRY(remove(name, "unloaded", change));
  return with_steps ? remove_steps_of(name, change) : Status();
}

Status ModelManager::remove(const std::string& name, const std::string& reason, Change& change) {
  if (!std::exchange(known_[name].loaded, false)) return {};
  known_[name].why_absent = reason;
  for (auto& [other, known] : known_) {
    if (!known.loaded || std::ranges::count(known.steps, name) == 0) continue;
    known.awaits_a_step = true;
    OIP_TRY(remove(other, fmt::format("its step {} was unloaded", cite(name)), change));
  }
  return replace_in_engine(name, {}, change);
}

Status ModelManager::remove_steps_of(const std::string& name, Change& change) {
  for (const std::string& step : std::vector(known_[name].steps)) {
    const auto needs_it = [&](const auto& entry) {
      return entry.second.loaded && std::ranges::count(entry.second.steps, step) > 0;
    };
    if (!known_[step].loaded || known_[step].by_name || std::ranges::any_of(known_, needs_it)) continue;
    OIP_TRY(remove(step, "unloaded", change));
    OIP_TRY(remove_steps_of(step, change));
  }
  return {};
}

Status ModelManager::reset() {
  Change change = begin_change();
  for (const std::string& name : std::set(changed_since_start_)) {
    const auto first = known_at_start_.find(name);
    std::vector<backends::ModelSpec> versions;
    if (first != known_at_start_.end() && first->second.loaded) versions = first->second.versions;
    OIP_TRY(replace_without_delay(name, std::move(versions), change).within("model " + cite(name)));
    changed_since_start_.erase(name);
  }
  known_ = known_at_start_;
  return {};
}

Status ModelManager::prepare_for(const backends::Stub& stub) {
  // A model that runs may have completed its configuration.
  if (const auto running = engine_.call(&Engine::model_spec, stub.model); running.ok())
    return check_stub(stub, *running);
  Change change = begin_change();
  if (change.reader.has(stub.model) || find_named(sources_.declared, stub.model) != nullptr) {
    const fixtures::ReadModel model = read(stub.model, {}, change);
    if (!model.versions.empty() && model.errors.empty()) return check_stub(stub, model.versions.back());
    return invalid_argument("model {} cannot be served: {}", cite(stub.model), model.why_not_served());
  }
  const std::vector<fixtures::DeclaredStub> declared{{.stub = stub}};
  // A host of Python models serves one model's folder, and has stubs for the rest of its repository.
  if (!sources_.repositories.empty() && !sources_.runtime.python.host_socket) {
    fixtures::Diagnostics faults;
    std::set<std::string> others = names(change.reader);
    others.erase(stub.model);
    fixtures::check_stubbed_names(declared, others, faults);
    if (!faults.empty()) return not_found("{}", faults.begin()->message);
  }
  if (known_.size() >= kMaxModels)
    return unavailable("the server already knows the limit of {} models", kMaxModels);
  const std::vector<backends::ModelSpec> implied =
      fixtures::models_implied_by(declared, [](const std::string& /*name*/) { return false; });
  OIP_TRY(check_stub(stub, implied.front()));
  OIP_TRY(replace_in_engine(stub.model, implied, change));
  known_[stub.model] = {.loaded = true, .came_with_a_stub = true, .versions = implied};
  return {};
}

Status ModelManager::drop_models_without(const backends::AddedStubs& stubs) {
  Change change = begin_change();
  std::vector<std::string> unneeded;
  for (const auto& [name, known] : known_) {
    if (known.came_with_a_stub && stubs.of_model(name).empty()) unneeded.push_back(name);
  }
  for (const std::string& name : unneeded) {
    known_.erase(name);
    OIP_TRY(replace_without_delay(name, {}, change));
  }
  return {};
}

bool ModelManager::has_a_broken_model() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(known_, [](const auto& entry) { return entry.second.broken_at_start; });
}

std::vector<ModelManager::Absence> ModelManager::absences() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Absence> absences;
  for (const std::string& name : names(fixtures::RepositoryReader(sources_.repositories))) {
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
