#include <filesystem>
#include <iostream>

#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/shared_steps.h"
#include "mocks/repository/model_sources.h"
#include "mocks/repository/repository_reader.h"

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

}  // namespace

int lint_command(const LintOptions& options) {
  const std::vector<std::string>& paths = options.paths;
  const auto [repositories, model_files, fixtures] = mocks::sort_model_paths(paths);

  fixtures::Suite suite;
  if (!fixtures.empty())
    suite =
        fixtures::load_fixture_paths(fixtures, mocks::allowing(paths, options.runtime), {.outlines = true});
  fixtures::Diagnostics& errors = suite.diagnostics;
  check_names(suite.cases, errors);
  // This reads the model files, and holds stubs against their models.
  if (!model_files.empty() || (!repositories.empty() && !suite.stubs.empty()))
    mocks::find_model_sources(paths, options.runtime, errors);

  fixtures::Diagnostics warnings;
  mocks::RepositoryReader reader(repositories);
  for (const std::string& name : reader.names()) {
    const mocks::ReadModel& model = reader.read(name);
    errors.insert(model.errors.begin(), model.errors.end());
    warnings.insert(model.warnings.begin(), model.warnings.end());
  }
  for (const std::string& repository : repositories) warn_of_yaml_in(repository, fixtures, warnings);
  for (const fixtures::Diagnostic& warning : warnings) std::cerr << warning.text("warning") << '\n';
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
