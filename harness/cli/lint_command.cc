#include <filesystem>
#include <iostream>

#include "backends/memory/simulated_device.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "fixtures/repository/repository_reader.h"
#include "harness/cli/shared_steps.h"
#include "mocks/engine/engine.h"
#include "mocks/repository/model_sources.h"

namespace oipcheck::harness {
namespace {

// Triton passes over YAML files, so they need not be fixtures. If they are, they must not seem to have been
// checked.
void warn_of_yaml_in(const std::string& repository, std::span<const std::string> named,
                     fixtures::Diagnostics& warnings) {
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(repository, error)) {
    const auto is_it = [&](const std::string& path) {
      return std::filesystem::equivalent(path, entry, error);
    };
    if ((entry.path().extension() == ".yaml" || entry.path().extension() == ".yml") &&
        std::ranges::none_of(named, is_it))
      warnings.insert({entry.path().string(),
                       {},
                       "not checked, since it lies in a model repository; name it if it is a fixture"});
  }
}

// Starts the model as a server would, which runs its `initialize`, and then ends it.
Status try_to_start(const backends::ModelSpec& model) {
  const auto device = backends::make_simulated_device();
  mocks::SystemClock clock;
  // Whatever it would load is checked by itself.
  const auto change_nothing = [](const backends::ModelChange& /*change*/) { return Status(); };
  return mocks::Engine({.models = {model}, .clock = clock, .device = *device, .change_model = change_nothing})
      .start_status();
}

struct Remarks {
  fixtures::Diagnostics& errors;
  fixtures::Diagnostics warnings;
  // What this machine cannot check is no fault of the model, even with --strict.
  fixtures::Diagnostics unchecked;
};

void check_onnx_loads(const backends::ModelFile& file, Remarks& remarks) {
  const Status runtime = file.check_runtime();
  const Status status = runtime.ok() ? file.prepare() : runtime;
  if (status.ok()) return;
  const std::string& path = file.facts().path;
  std::string cause = status.message();
  if (const std::string place = printable(path) + ": "; cause.starts_with(place))
    cause.erase(0, place.size());
  // An operator that this library lacks may come from a plug-in, or from a build for GPUs. Weights may
  // come later.
  if (!runtime.ok() || status.code() == Code::kUnavailable) {
    remarks.unchecked.insert({path, {}, "it was not loaded: " + cause});
  } else {
    remarks.errors.insert({path, {}, cause});
  }
}

void check_start(const backends::ModelSpec& model, Remarks& remarks) {
  if (!model.file || !model.file->facts().computes) return;
  if (model.backend == backends::kOnnxBackend && !model.stubs) check_onnx_loads(*model.file, remarks);
  if (!model.file->facts().is_python) return;
  if (const Status status = try_to_start(model); !status.ok())
    remarks.errors.insert({model.file->facts().path, {}, printable(status.message())});
}

void check_repository(fixtures::RepositoryReader& reader, Remarks& remarks) {
  for (const std::string& name : reader.names()) {
    const fixtures::ReadModel& model = reader.read(name);
    remarks.errors.insert(model.errors.begin(), model.errors.end());
    remarks.errors.insert(model.refusals.begin(), model.refusals.end());
    remarks.warnings.insert(model.warnings.begin(), model.warnings.end());
    for (const backends::ModelSpec& version : model.versions) check_start(version, remarks);
  }
}

}  // namespace

int lint_command(const LintOptions& options) {
  const std::vector<std::string>& paths = options.paths;
  if (paths.empty()) return fail(kExitBadInput, "lint needs a PATH");
  const auto [repositories, model_files, fixtures] = mocks::sort_model_paths(paths);

  fixtures::Suite suite;
  if (!fixtures.empty())
    suite =
        fixtures::load_fixture_paths(fixtures, mocks::allowing(paths, options.runtime), {.outlines = true});
  fixtures::Diagnostics& errors = suite.diagnostics;
  check_names(suite.cases, errors);
  // Without the flag, these would say only that the cases need it.
  if (!options.runtime.python.interpreter.empty()) {
    for (const fixtures::Case& scenario : suite.cases)
      errors.insert(scenario.faults_on_the_mock.begin(), scenario.faults_on_the_mock.end());
  }
  const auto is_an_ensemble = [](const fixtures::DeclaredModel& model) { return !model.spec.steps.empty(); };
  const bool has_unlinked_ensembles =
      suite.cases.empty() && std::ranges::any_of(suite.models, is_an_ensemble);
  Remarks remarks{errors};
  // This reads the model files, and holds stubs and ensembles against their models.
  if (!model_files.empty() || (!repositories.empty() && !suite.stubs.empty()) || has_unlinked_ensembles) {
    for (const backends::ModelSpec& model :
         mocks::find_model_sources(paths, options.runtime, errors).declared) {
      if (model.backend == backends::kOnnxBackend) check_start(model, remarks);
    }
  }
  for (const fixtures::DeclaredModel& model : suite.models) check_start(model.spec, remarks);
  for (const fixtures::Case& scenario : suite.cases) {
    for (const backends::ModelSpec& oracle : scenario.oracles) {
      if (oracle.backend == backends::kOnnxBackend) check_start(oracle, remarks);
    }
  }

  fixtures::Diagnostics& warnings = remarks.warnings;
  fixtures::RepositoryReader reader(repositories,
                                    {options.runtime, false, fixtures::stubbed_models(suite.stubs)});
  check_repository(reader, remarks);
  for (const std::string& repository : repositories) warn_of_yaml_in(repository, fixtures, warnings);
  if (options.strict) errors.merge(std::exchange(warnings, {}));
  for (const fixtures::Diagnostic& warning : warnings) std::cerr << warning.text("warning") << '\n';
  for (const fixtures::Diagnostic& note : remarks.unchecked) std::cerr << note.text("note") << '\n';
  if (print_faults(errors)) return kExitBadInput;

  std::vector<std::string> checked;
  if (!fixtures.empty())
    checked.push_back(
        fmt::format("{} with {}", count_of(suite.file_count, "file"), count_of(suite.cases.size(), "case")));
  if (!repositories.empty()) checked.push_back(count_of(reader.names().size(), "model"));
  if (!model_files.empty()) checked.push_back(count_of(model_files.size(), "model file"));
  std::cout << fmt::format("no errors in {}\n", join(checked, " and "));
  return kExitOk;
}

}  // namespace oipcheck::harness
