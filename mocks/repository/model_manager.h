#pragma once

// The model manager loads models into the engine and unloads them, at the start and when a client asks. It is
// thread-safe.

#include <condition_variable>

#include "fixtures/repository/repository_reader.h"
#include "mocks/engine/engine_slot.h"
#include "mocks/repository/model_sources.h"

namespace oipcheck::mocks {

enum class ModelControl : std::uint8_t {
  kOpen,      // Every model is loaded at the start, and clients may load and unload.
  kExplicit,  // No model is loaded at the start, and clients may load and unload.
  kNone,      // Every model is loaded at the start, and clients may not load or unload.
};

class ModelManager {
 public:
  struct Absence {
    std::string name;
    std::string reason;                 // It is empty if nobody has tried to load it.
    std::vector<std::string> versions;  // These are the versions that it last had.
  };

  // With `as_triton`, a model's file is loaded with the model, and not at its first request.
  ModelManager(ModelSources sources, ModelControl control, bool as_triton, const EngineSlot& engine)
      : sources_(std::move(sources)), control_(control), as_triton_(as_triton), engine_(engine) {}

  // Returns a line for each model that is not served as it stands.
  std::vector<std::string> start();

  // If it fails, the model stays as it was.
  Status load(const std::string& name, const backends::ModelOverride& sent);
  // An ensemble goes with any of its steps, and comes back with it. `with_steps` takes those steps too that
  // nothing else needs, and that were not loaded by name.
  Status unload(const std::string& name, bool with_steps);

  // Brings back the models that the start has loaded, as they were then, and unloads all others.
  Status reset();
  // Fails unless the stub suits its model. Where there is no repository, a stub can bring a model of its own.
  Status prepare_for(const backends::Stub& stub);
  // Unloads each model that a stub has brought, once it has no stub left.
  Status drop_models_without(const backends::AddedStubs& stubs);

  // Returns the names of the models, whether they are loaded or not.
  std::set<std::string> all_names() const;
  std::vector<Absence> absences() const;
  // Whether a model was broken at the start, and has been neither loaded nor unloaded since.
  bool has_a_broken_model() const;

 private:
  struct Known {
    bool loaded = false;
    bool by_name = false;        // A client has asked for this very model.
    bool awaits_a_step = false;  // It is an ensemble that is down only because a step is.
    bool broken_at_start = false;
    bool came_with_a_stub = false;
    std::string why_absent;
    std::vector<std::string> steps;
    std::vector<backends::ModelSpec> versions;  // These are the versions that it last had.
  };

  // One start, load or unload. It lets go of the lock while the engine works, since a Python model may load
  // others as it starts.
  struct Change {
    std::unique_lock<std::mutex> lock;
    fixtures::RepositoryReader reader;
    std::map<std::string, Status> failed;
  };

  Change begin_change() const;
  std::set<std::string> names(const fixtures::RepositoryReader& reader) const;
  Status check_control() const;
  fixtures::ReadModel read(const std::string& name, const backends::ModelOverride& sent,
                           Change& change) const;
  // Returns how the model is served, unless by its own backend.
  Result<std::string> install(const std::string& name, Change& change,
                              const backends::ModelOverride& sent = {});
  Status install_steps(const fixtures::ReadModel& model, Change& change);
  void revive_ensembles(Change& change);
  Status remove(const std::string& name, const std::string& reason, Change& change);
  Status remove_steps_of(const std::string& name, Change& change);
  Status replace_in_engine(const std::string& name, std::vector<backends::ModelSpec> versions,
                           Change& change);
  Status replace_without_delay(const std::string& name, std::vector<backends::ModelSpec> versions,
                               Change& change);

  const ModelSources sources_;
  const ModelControl control_;
  const bool as_triton_;
  const EngineSlot& engine_;
  mutable std::mutex mutex_;
  std::condition_variable on_changed_;
  std::set<std::string> changing_;  // The engine is loading or unloading these now.
  std::map<std::string, Known> known_;
  std::map<std::string, Known> known_at_start_;
  std::set<std::string> changed_since_start_;
};

}  // namespace oipcheck::mocks
