#pragma once

#include "backends/runtimes/runtime_options.h"
#include "fixtures/format/config_text.h"
#include "mocks/repository/model_folder.h"

namespace oipcheck::mocks {

struct ReadModel {
  std::vector<backends::ModelSpec> versions;  // Ascending. None if the model cannot be served.
  fixtures::Diagnostics errors;               // Triton would refuse it.
  fixtures::Diagnostics warnings;             // Triton might.
  std::string runtime;                        // As the configuration has it: a backend, or "ensemble".
  std::vector<std::string> steps;             // The models of an ensemble.
  std::string note;                           // On how its model file is served.

  std::string why_not_served() const;
};

// What a load call may send in place of a model's files.
struct ModelOverride {
  std::optional<std::string> config_json;
  std::map<std::string, std::string> files;
};

// Reads Triton repositories as they are now, each model at most once.
class RepositoryReader {
 public:
  // With no options, model files are read but no runtime is looked for.
  explicit RepositoryReader(std::span<const std::string> paths,
                            std::optional<backends::RuntimeOptions> runtime = {})
      : folders_(find_model_folders(paths)), runtime_(std::move(runtime)) {}

  std::set<std::string> names() const;
  // A name is only ever looked up among those that were found, so it cannot lead out of the repository.
  bool has(const std::string& name) const { return folders_.contains(name); }

  const ReadModel& read(const std::string& name, const ModelOverride& sent = {});

 private:
  Result<ModelFolder> open(const std::string& name, const ModelOverride& sent) const;
  ReadModel read_folder(const ModelFolder& folder, const ModelOverride& sent);
  std::vector<backends::ConfigFault> read_steps(inference::ModelConfig& config, ReadModel& model);

  std::multimap<std::string, std::string> folders_;
  std::optional<backends::RuntimeOptions> runtime_;
  std::map<std::string, ReadModel> read_;
  std::set<std::string> being_read_;
};

}  // namespace oipcheck::mocks
