#include "mocks/repository/repository_reader.h"

#include <filesystem>

#include "backends/codecs/proto_json.h"
#include "backends/tensor/tensor.h"
#include "backends/tensor/text.h"
#include "mocks/repository/file_versions.h"
#include "mocks/repository/loose_tensors.h"
#include "mocks/repository/sent_config.h"
#include "mocks/repository/triton_rules.h"
#include "oip_model_config.pb.h"

namespace oipcheck::mocks {
namespace {

std::optional<fixtures::FieldPositions> read_config(const ModelFolder& folder, const ModelOverride& sent,
                                                    const std::string& path, inference::ModelConfig& config,
                                                    ReadModel& model) {
  Status status;
  if (sent.config_json) {
    status = from_json(*sent.config_json, config, UnknownFields::kRefuse);
  } else if (folder.has_config) {
    const Result<std::string> text = folder.read_file(kConfigFile);
    if (text.ok()) return fixtures::parse_config_text(*text, path, config, model.errors, model.warnings);
    status = text.status();
  }
  if (status.ok()) return fixtures::FieldPositions();
  model.errors.insert({path, {}, status.message()});
  return std::nullopt;
}

// It is empty if the folder's configuration cannot be read.
inference::ModelConfig own_config_of(const ModelFolder& folder) {
  inference::ModelConfig config;
  ReadModel ignored;
  if (!read_config(folder, {}, folder.path, config, ignored)) return {};
  complete_runtime(config, folder);
  return config;
}

// A step that keeps state would refuse a request that is in no sequence.
void inherit_sequences(const backends::ModelSpec& step, backends::ModelSpec& ensemble) {
  if (!step.sequence || step.sequence->iterative) return;
  ensemble.sequence = {.slots = step.sequence->slots, .max_idle = step.sequence->max_idle};
  ensemble.batching = {.max_rows = 1};
}

// Weights are often fetched only at deployment, so their absence is no error.
void add_versions(const inference::ModelConfig& config, const ModelFolder& folder,
                  const backends::ModelSpec& spec, ReadModel& model) {
  const std::string& file = config.default_model_filename();
  for (const std::int64_t version : versions_to_serve(config, folder)) {
    const auto files = folder.versions.find(version);
    if (files == folder.versions.end()) {
      model.warnings.insert({folder.path, {}, fmt::format("version {} has no folder", version)});
      continue;
    }
    if (!file.empty() && !files->second.contains(file.substr(0, file.find('/'))))
      model.warnings.insert(
          {folder.path, {}, fmt::format("version {} has no {}, which Triton needs", version, cite(file))});
    model.versions.emplace_back(spec).version = std::to_string(version);
  }
}

}  // namespace

std::string ReadModel::why_not_served() const {
  std::vector<std::string> reasons;
  const fixtures::Diagnostics& gravest = errors.empty() ? warnings : errors;
  for (const fixtures::Diagnostic& reason : gravest)
    reasons.push_back(fixtures::format_place(reason.file, reason.at) + ": " + reason.message);
  return join(reasons, "; ");
}

std::set<std::string> RepositoryReader::names() const {
  std::set<std::string> names;
  for (const auto& [name, path] : folders_) names.insert(name);
  return names;
}

const ReadModel& RepositoryReader::read(const std::string& name, const ModelOverride& sent) {
  if (read_.contains(name)) return read_.at(name);
  const Result<ModelFolder> folder = open(name, sent);
  if (!folder.ok())
    return read_[name] = {
               .errors = {{has(name) ? folders_.find(name)->second : name, {}, folder.status().message()}}};
  being_read_.insert(name);
  ReadModel model = read_folder(*folder, sent);
  being_read_.erase(name);
  return read_[name] = std::move(model);
}

Result<ModelFolder> RepositoryReader::open(const std::string& name, const ModelOverride& sent) const {
  if (!sent.files.empty()) return folder_of_files(name, sent.files);
  if (!has(name)) return not_found("the repository has no such model");
  if (!is_utf8(name)) return invalid_argument("the folder's name is not UTF-8");
  const auto first = folders_.lower_bound(name);
  if (folders_.count(name) > 1)
    return invalid_argument("{} has the same name", printable(std::next(first)->second));
  return open_model_folder(name, first->second);
}

ReadModel RepositoryReader::read_folder(const ModelFolder& folder, const ModelOverride& sent) {
  ReadModel model;
  std::string path = folder.path;
  if (sent.config_json) {
    path = "the sent config";
  } else if (folder.has_config) {
    path = (std::filesystem::path(folder.path) / kConfigFile).string();
  }
  inference::ModelConfig config;
  auto positions = read_config(folder, sent, path, config, model);
  if (!positions) return model;
  complete_runtime(config, folder);
  model.runtime = config.backend().empty() ? config.platform() : config.backend();
  // With files of its own, a sent configuration does not see the repository's folder at all.
  if (sent.config_json && sent.files.empty()) {
    for (const backends::ConfigFault& fault : check_files_of_sent_config(config, own_config_of(folder)))
      model.errors.insert({path, {}, fault.message});
    if (!model.errors.empty()) return model;
  }

  for (const backends::ConfigFault& warning : drop_repeated_tensors(config))
    model.warnings.insert({path, (*positions)[warning.field], warning.message});
  const inference::ModelConfig as_written = config;
  const bool guessed = guess_at_what_the_runtime_knows(config);
  const std::vector<backends::ConfigFault> step_faults = read_steps(config, model);
  backends::CheckedConfig checked = backends::check_model_config(config, {folder.read_file, true});
  for (const auto& faults : {step_faults, checked.faults, check_as_triton(config, folder)}) {
    for (const backends::ConfigFault& fault : faults)
      model.errors.insert({path, (*positions)[fault.field], fault.message});
  }
  if (!model.errors.empty()) return model;
  // What a client has sent is never run.
  if (sent.files.empty() && use_model_files(as_written, folder, runtime_, model)) return model;
  if (guessed) {
    model.warnings.insert(
        {path,
         {},
         "only the runtime knows this model's tensors; declare them in full to serve and check it"});
  } else {
    for (const std::string& step : model.steps) {
      if (const auto& versions = read(step).versions; !versions.empty())
        inherit_sequences(versions.back(), checked.spec);
    }
    add_versions(config, folder, checked.spec, model);
  }
  return model;
}

// An ensemble with a decoupled step is decoupled itself.
std::vector<backends::ConfigFault> RepositoryReader::read_steps(inference::ModelConfig& config,
                                                                ReadModel& model) {
  if (!config.has_ensemble_scheduling()) return {};
  std::map<std::string, const backends::ModelSpec*> specs;
  std::vector<backends::ConfigFault> faults;
  for (const auto& step : config.ensemble_scheduling().step()) {
    const std::string& name = model.steps.emplace_back(step.model_name());
    const auto fault = [&](std::string_view text) {
      faults.push_back({"ensemble_scheduling", fmt::format("model {} {}", cite(name), text)});
    };
    if (!has(name) || being_read_.contains(name)) {
      fault(has(name) ? "leads back to this ensemble" : "is not in the repository");
      continue;
    }
    const ReadModel& inner = read(name);
    if (!inner.errors.empty()) fault("cannot be loaded");
    if (inner.versions.empty()) continue;
    if (step.model_version() > 0 && std::ranges::count(inner.versions, std::to_string(step.model_version()),
                                                       &backends::ModelSpec::version) == 0)
      fault(fmt::format("serves no version {}", step.model_version()));
    if (!inner.versions.back().takes_any_tensors()) specs[name] = &inner.versions.back();
    if (inner.versions.back().decoupled) config.mutable_model_transaction_policy()->set_decoupled(true);
  }
  std::ranges::move(check_ensemble(config, [&](const std::string& name) { return specs[name]; }),
                    std::back_inserter(faults));
  return faults;
}

}  // namespace oipcheck::mocks
