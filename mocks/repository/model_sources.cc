#include "mocks/repository/model_sources.h"

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "mocks/repository/repository_reader.h"

namespace oipcheck {

ModelSources find_model_sources(std::span<const std::string> paths, Diagnostics& diagnostics) {
  if (paths.empty()) return {.declared = builtin_models()};
  ModelSources sources;
  std::vector<std::string> fixtures;
  for (const std::string& path : paths)
    (holds_triton_models(path) ? sources.repositories : fixtures).push_back(path);
  if (fixtures.empty()) return sources;

  Suite suite = load_fixture_paths(fixtures);
  diagnostics = std::move(suite.diagnostics);
  if (suite.models.empty() && suite.stubs.empty() && diagnostics.empty())
    diagnostics.insert({fixtures.front(), {}, "no 'models' or 'stubs' are declared here"});
  std::multimap<std::string, std::string> places = find_model_folders(sources.repositories);
  for (DeclaredModel& model : suite.models) {
    if (const auto first = places.find(model.spec.name); first != places.end())
      diagnostics.insert(
          {model.file,
           {},
           fmt::format("model {} is also declared in {}", cite(model.spec.name), printable(first->second))});
    places.emplace(model.spec.name, model.file);
    sources.declared.push_back(std::move(model.spec));
  }
  sources.stubs = std::move(suite.stubs);
  std::ranges::move(
      models_implied_by(sources.stubs, [&](const std::string& name) { return places.contains(name); }),
      std::back_inserter(sources.declared));

  // A stub that does not fit its model is a mistake in the stub, and must not pass for a broken model.
  RepositoryReader reader(sources.repositories);
  std::set<std::string> stubbed;
  for (const DeclaredStub& declared : sources.stubs) stubbed.insert(declared.stub.model);
  for (const std::string& name : stubbed) {
    std::vector<ModelSpec> versions =
        reader.has(name) ? reader.read(name).versions : std::vector{*find_named(sources.declared, name)};
    if (!versions.empty()) attach_stubs(sources.stubs, versions.back(), diagnostics);
  }
  return sources;
}

}  // namespace oipcheck
