#include "mocks/repository/model_sources.h"

#include <filesystem>

#include "backends/runtimes/builtin_models.h"
#include "backends/runtimes/model_files.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "mocks/repository/repository_reader.h"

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

// Beside a repository, a stub that made up a model would hide the misspelt name of a real one.
void check_stubbed_names(std::span<const fixtures::DeclaredStub> stubs,
                         const std::multimap<std::string, std::string>& places,
                         fixtures::Diagnostics& diagnostics) {
  std::vector<std::string_view> names;
  for (const auto& [name, place] : places) names.push_back(name);
  for (const auto& [file, at, stub] : stubs) {
    if (places.contains(stub.model) || names.empty()) continue;
    diagnostics.insert(
        {file, at,
         fmt::format("neither the repository nor a 'models' entry has the stub's model {}; the nearest is {}",
                     cite(stub.model), cite(fixtures::nearest(stub.model, names)))});
  }
}

void read_model_files(std::span<const std::string> paths, const backends::RuntimeOptions& runtime,
                      fixtures::Suite& suite) {
  for (const std::string& path : paths) {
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
    if (holds_triton_models(path)) {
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
  if (suite.models.empty() && suite.stubs.empty() && diagnostics.empty())
    diagnostics.insert({fixtures.front(), {}, "no 'models' or 'stubs' are declared here"});
  std::multimap<std::string, std::string> places = find_model_folders(sources.repositories);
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
  if (!repositories.empty()) check_stubbed_names(sources.stubs, places, diagnostics);
  std::ranges::move(fixtures::models_implied_by(
                        sources.stubs, [&](const std::string& name) { return places.contains(name); }),
                    std::back_inserter(sources.declared));

  // A stub that does not fit its model is a mistake in the stub, and must not pass for a broken model.
  RepositoryReader reader(sources.repositories, runtime);
  std::set<std::string> stubbed;
  for (const fixtures::DeclaredStub& declared : sources.stubs) stubbed.insert(declared.stub.model);
  for (const std::string& name : stubbed) {
    std::vector<backends::ModelSpec> versions =
        reader.has(name) ? reader.read(name).versions : std::vector{*find_named(sources.declared, name)};
    if (!versions.empty()) fixtures::attach_stubs(sources.stubs, versions.back(), diagnostics);
  }
  return sources;
}

}  // namespace oipcheck::mocks
