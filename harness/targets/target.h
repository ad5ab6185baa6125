#pragma once

// Where cases run: the embedded mock, or somebody else's server.

#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "backends/models/model_file.h"
#include "backends/models/model_server.h"
#include "conformance/checks/skip.h"
#include "conformance/conversation/conversation.h"

namespace oipcheck::harness {

// What the embedded mock has seen of its own models during a session.
struct ModelNotes {
  std::vector<backends::Breach> breaches;
  std::set<std::string> made_up;  // These models have given answers that nothing computed.
};

// A target as one case finds it. It must not outlive the target.
class Session {
 public:
  virtual ~Session() = default;

  virtual transport::Endpoint& endpoint() = 0;
  // Null for another server.
  virtual conformance::EngineControl* engine() { return nullptr; }

  // Why the model of a request that has just been refused is not served, if that is the cause.
  virtual std::optional<std::string> why_absent(const Request& request, const transport::Reply& refusal) = 0;

  // Ends the session, and returns the faults that show only then, such as leaks.
  virtual std::vector<std::string> close() { return {}; }
  // They are complete once the session is closed.
  virtual ModelNotes model_notes() { return {}; }

  // For the steps of a case. It must not outlive the session.
  conformance::Conversation converse(Wire wire, transport::Patience patience, bool keeps_record) {
    return {endpoint(), {.wire = wire, .patience = patience, .pins_raw_bytes = true}, keeps_record, engine()};
  }
};

// The case fails before its first step.
struct SetupFailure {
  std::string reason;
};

using OpenResult = std::variant<std::unique_ptr<Session>, conformance::Skip, SetupFailure>;

// Loads a model's file, if it has one. Nothing, unless that stops the case.
inline std::optional<OpenResult> prepare_model(const backends::ModelSpec& model) {
  const Status status = model.file && !model.stubs ? model.file->prepare() : Status();
  if (status.ok()) return std::nullopt;
  if (status.code() == Code::kUnimplemented) return conformance::Skip{status.message()};
  return SetupFailure{fmt::format("model {} does not load: {}", cite(model.name), status.message())};
}

// Where cases run. Another server takes independent cases from several threads, and the embedded mock one at
// a time.
class Target {
 public:
  virtual ~Target() = default;

  virtual bool offers(Wire wire) const = 0;

  // Whether the server is free to refuse what the protocol leaves optional.
  virtual bool is_third_party() const = 0;

  // Known once a rest-binary case has been opened.
  virtual bool advertises_binary() const = 0;

  // An error means that the target cannot be reached, and ends the run. The case must outlive the session.
  virtual Result<OpenResult> open(const fixtures::Case& scenario, Wire wire) = 0;

  // A session for questions outside any case, on every form that is offered. The embedded mock serves these
  // models in it.
  virtual Result<std::unique_ptr<Session>> open_for_questions(std::vector<backends::ModelSpec> models) = 0;
};

}  // namespace oipcheck::harness
