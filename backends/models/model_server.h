// A ModelServer is the engine as its own models see it. An ensemble or a Python model calls other models
// through it. It is thread-safe, and outlives every model.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "backends/batch/model_request.h"
#include "backends/models/metrics.h"
#include "backends/models/model_spec.h"

namespace oipcheck::backends {

// One model's request to another. Its tensors stay in the memory where they are.
struct ModelCall {
  std::string model;
  std::string version;  // An empty one means the highest.
  std::string id;
  Parameters parameters;
  std::vector<InputView> inputs;     // They must stay valid until the final response.
  std::vector<std::string> outputs;  // An empty list asks for all.
  bool takes_a_stream = false;       // If false, a decoupled model refuses the call.
  std::stop_token cancellation;
  std::shared_ptr<Caller> caller;
  // It is called from any thread, perhaps before the call has returned, and must not wait for a model.
  std::function<void(Result<ModelResponse>, bool final)> respond;
};

// A load may bring these in place of a model's own files.
struct ModelOverride {
  std::optional<std::string> config_json;
  std::map<std::string, std::string> files;
};

struct ModelChange {
  enum class Kind : std::uint8_t { kLoad, kUnload };
  Kind kind = Kind::kLoad;
  std::string model;
  ModelOverride sent;       // Only a load has this.
  bool with_steps = false;  // Only the unloading of an ensemble has this.
};

// A model has broken one of the rules for backends.
struct Breach {
  enum class Harm : std::uint8_t {
    kNone,
    kFailedARequest,
    kMisled,  // The caller got no error, but data that it is likely to misread.
  };

  std::string model;
  std::string rule;
  std::string text;
  Harm harm = Harm::kNone;

  auto operator<=>(const Breach&) const = default;
};

class ModelServer {
 public:
  virtual ~ModelServer() = default;

  // Fails unless the model is ready.
  virtual Result<std::shared_ptr<const ModelSpec>> find_spec(const std::string& model,
                                                             const std::string& version) = 0;
  // These two do not wait for the outcome.
  virtual void call(ModelCall call) = 0;
  virtual void change(ModelChange change, std::function<void(Status)> done) = 0;

  virtual Metrics& metrics() = 0;
  virtual void report(Breach breach) = 0;
};

}  // namespace oipcheck::backends
