#pragma once

// The reader turns the folders of Triton repositories into models that the engine can serve, or into the
// reasons why it cannot.

#include "backends/runtimes/runtime_options.h"
#include "fixtures/format/config_text.h"
#include "mocks/repository/model_folder.h"

namespace oipcheck::mocks {

struct ReadModel {
  std::vector<backends::ModelSpec> versions;  // They ascend. A model that cannot be served has none.
  fixtures::Diagnostics errors;               // Triton would refuse the model for these.
  fixtures::Diagnostics warnings;             // Triton might refuse it for these.
  std::string runtime;                        // It is the configuration's backend, or "ensemble".
  std::vector<std::string> steps;             // These are the models of an ensemble.
  std::string note;                           // It says how the model file is served.

  std::string why_not_served() const;
};

// A load call may send these in place of a model's files.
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
