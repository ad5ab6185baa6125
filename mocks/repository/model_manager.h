#pragma once

// The model manager loads models into the engine and unloads them, at the start and when a client asks. It is
// thread-safe.

#include "mocks/engine/engine_slot.h"
#include "mocks/repository/model_sources.h"
#include "mocks/repository/repository_reader.h"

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

  ModelManager(ModelSources sources, ModelControl control, const EngineSlot& engine)
      : sources_(std::move(sources)), control_(control), engine_(engine) {}

  // Returns a line for each model that is not served as it stands.
  std::vector<std::string> start();

  // If it fails, the model stays as it was.
  Status load(const std::string& name, const ModelOverride& sent);
  // An ensemble goes with any of its steps, and `with_steps` takes them with it.
  Status unload(const std::string& name, bool with_steps);

  std::vector<Absence> absences() const;

 private:
  struct Known {
    bool loaded = false;
    std::string why_absent;
    std::vector<std::string> steps;
    std::vector<backends::ModelSpec> versions;  // These are the versions that it last had.
  };

  std::set<std::string> names(const RepositoryReader& reader) const;
  Status check_control() const;
  // Returns how the model is served, unless by its own backend.
  Result<std::string> install(const std::string& name, RepositoryReader& reader,
                              const ModelOverride& sent = {});
  Status remove(const std::string& name, const std::string& reason);

  const ModelSources sources_;
  const ModelControl control_;
  const EngineSlot& engine_;
  mutable std::mutex mutex_;
  std::map<std::string, Known> known_;
};

}  // namespace oipcheck::mocks
