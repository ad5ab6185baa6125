#include "mocks/repository/model_sources.h"

#include <filesystem>

#include "backends/runtimes/builtin_models.h"
#include "backends/runtimes/model_files.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "fixtures/repository/ensemble_rules.h"
#include "fixtures/repository/mlserver_settings.h"
#include "fixtures/repository/repository_reader.h"

namespace oipcheck::mocks {

namespace {

std::vector<std::string> model_files_at(const std::string& path) {
  std::error_code error;
  if (!backends::backend_for(path).empty() && (backends::backend_for(path) == backends::kCoreMlBackend ||
                                               !std::filesystem::is_directory(path, error)))
    return {path};
  fixtures::Diagnostics ignored;
  if (!fixtures::find_fixture_files({&path, 1}, nullptr, ignored).empty()) return {};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    if (!backends::backend_for(entry.path()).empty() && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

void read_settings_file(const std::string& path, fixtures::Suite& suite) {
  Result<backends::ModelSpec> model = fixtures::read_mlserver_settings(path);
  if (model.ok()) {
    suite.models.push_back({path, *std::move(model)});
  } else {
    suite.diagnostics.insert({path, {}, model.status().message()});
  }
}

// A file of such a repository may be read only if its fixture may read it.
FileGuard guard_of(const std::vector<std::shared_ptr<fixtures::FixtureRepository>>& repositories) {
  std::map<std::string, FileGuard> guards;
  for (const auto& repository : repositories) guards[repository->path()] = repository->check_access();
  return [guards](const std::string& path) -> Status {
    for (const auto& [folder, guard] : guards) {
      if (path.starts_with(folder)) OIP_TRY(guard(path));
    }
    return {};
  };
}

// The steps of a declared ensemble may come from any of the paths.
void link_declared_ensembles(ModelSources& sources, fixtures::RepositoryReader& reader,
                             const std::multimap<std::string, std::string>& places,
                             fixtures::Diagnostics& diagnostics) {
  const auto find_step = [&](const std::string& name) -> Result<std::vector<backends::ModelSpec>> {
    if (const backends::ModelSpec* declared = find_named(sources.declared, name))
      return std::vector{*declared};
    if (reader.has(name) && reader.read(name).versions.empty())
      return invalid_argument("cannot be loaded: {}", reader.read(name).why_not_served());
    if (reader.has(name)) return reader.read(name).versions;
    const backends::ModelSpec* built_in = find_named(backends::builtin_models(), name);
    if (built_in == nullptr) return not_found("is not declared");
    return std::vector{*built_in};
  };
  std::set<std::string> steps;
  for (backends::ModelSpec& model : sources.declared) {
    if (model.steps.empty()) continue;
    if (const Status status = fixtures::link_declared_ensemble(model, find_step); !status.ok())
      diagnostics.insert({places.find(model.name)->second, {}, status.message()});
    for (const backends::EnsembleStep& step : model.steps) steps.insert(step.model);
  }
  for (const backends::ModelSpec& built_in : backends::builtin_models()) {
    if (steps.contains(built_in.name) && !reader.has(built_in.name) &&
        find_named(sources.declared, built_in.name) == nullptr)
      sources.declared.push_back(built_in);
  }
}

void read_model_files(std::span<const std::string> paths, const backends::RuntimeOptions& runtime,
                      fixtures::Suite& suite) {
  for (const std::string& path : paths) {
    if (backends::backend_for(path).empty()) {
      read_settings_file(path, suite);
      continue;
    }
    Result<std::vector<backends::ModelSpec>> models = backends::models_in_file({path}, runtime);
    if (!models.ok()) {
      // The message starts with the path.
      suite.diagnostics.insert({path, {}, models.status().message().substr(printable(path).size() + 2)});
      continue;
    }
    for (backends::ModelSpec& model : *models) suite.models.push_back({path, std::move(model)});
  }
}

}  // namespace

backends::RuntimeOptions allowing(std::span<const std::string> paths, backends::RuntimeOptions runtime) {
  std::ranges::copy(paths, std::back_inserter(runtime.allowed_folders));
  return runtime;
}

ModelPaths sort_model_paths(std::span<const std::string> paths) {
  ModelPaths sorted;
  for (const std::string& path : paths) {
    if (const auto settings = fixtures::find_mlserver_settings(path); !settings.empty()) {
      sorted.model_files.insert(sorted.model_files.end(), settings.begin(), settings.end());
    } else if (fixtures::holds_triton_models(path)) {
      sorted.repositories.push_back(path);
    } else if (const std::vector<std::string> files = model_files_at(path); !files.empty()) {
      sorted.model_files.insert(sorted.model_files.end(), files.begin(), files.end());
    } else {
      sorted.fixtures.push_back(path);
    }
  }
  return sorted;
}

void check_runtimes(const ModelSources& sources, fixtures::Diagnostics& diagnostics) {
  for (const backends::ModelSpec& model : sources.declared) {
    const auto is_its = [&](const fixtures::DeclaredStub& declared) {
      return declared.stub.model == model.name;
    };
    if (!model.file || std::ranges::any_of(sources.stubs, is_its)) continue;
    const Status status = model.file->check_runtime();
    if (!status.ok()) diagnostics.insert({"model " + cite(model.name), {}, status.message()});
  }
}

ModelSources find_model_sources(std::span<const std::string> paths, const backends::RuntimeOptions& runtime,
                                fixtures::Diagnostics& diagnostics) {
  if (paths.empty()) return {.declared = backends::builtin_models()};
  const auto [repositories, model_files, fixtures] = sort_model_paths(paths);
  ModelSources sources{.repositories = repositories, .runtime = runtime};
  if (fixtures.empty() && model_files.empty()) return sources;

  fixtures::Suite suite;
  if (!fixtures.empty()) suite = fixtures::load_fixture_paths(fixtures, allowing(paths, runtime));
  read_model_files(model_files, runtime, suite);
  diagnostics.merge(suite.diagnostics);
  for (const auto& repository : suite.repositories) sources.repositories.push_back(repository->path());
  sources.check_access = guard_of(suite.repositories);
  if (suite.models.empty() && suite.stubs.empty() && suite.repositories.empty() && diagnostics.empty())
    diagnostics.insert({fixtures.front(), {}, "no 'models' or 'stubs' are declared here"});
  std::multimap<std::string, std::string> places = fixtures::find_model_folders(sources.repositories);
  for (fixtures::DeclaredModel& model : suite.models) {
    if (const auto first = places.find(model.spec.name); first != places.end())
      diagnostics.insert(
          {model.file,
           {},
           fmt::format("model {} is also declared in {}", cite(model.spec.name), printable(first->second))});
    places.emplace(model.spec.name, model.file);
    sources.declared.push_back(std::move(model.spec));
  }
  sources.stubs = std::move(suite.stubs);
  if (!sources.repositories.empty()) {
    std::set<std::string> names;
    for (const auto& [name, place] : places) names.insert(name);
    fixtures::check_stubbed_names(sources.stubs, names, diagnostics);
  }
  std::ranges::move(fixtures::models_implied_by(
                        sources.stubs, [&](const std::string& name) { return places.contains(name); }),
                    std::back_inserter(sources.declared));

  fixtures::RepositoryReader reader(sources.repositories, sources.repository_options());
  link_declared_ensembles(sources, reader, places, diagnostics);

  // A stub that does not fit its model is a mistake in the stub, and must not pass for a broken model.
  for (const auto& [name, streams] : fixtures::stubbed_models(sources.stubs)) {
    std::vector<backends::ModelSpec> versions =
        reader.has(name) ? reader.read(name).versions : std::vector{*find_named(sources.declared, name)};
    if (!versions.empty()) fixtures::attach_stubs(sources.stubs, versions.back(), diagnostics);
  }
  return sources;
}

}  // namespace oipcheck::mocks
