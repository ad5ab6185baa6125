#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "conformance/checks/catalogue.h"
#include "conformance/checks/skip.h"
#include "fixtures/format/case.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::conformance {

// Tensors are matched by name, in quadratic time.
inline constexpr std::size_t kMaxTensorsCompared = 4096;

inline const Skip kNoRequestWorks{"no request to the model succeeds; pass --sample if it needs other inputs",
                                  Skip::Cause::kNoVerdict};

// The probes that change a server, which the user must ask for.
struct Permissions {
  bool reload = false;
  bool shared_memory = false;
  bool crashes = false;  // This allows the requests that are known to bring some servers down.
};

// What a model's configuration says, if the server shows it, or what its first answers have shown instead.
struct ConfigFacts {
  bool batched = false;
  bool decoupled = false;
  bool cached = false;
  bool stateful = false;
  std::optional<bool> ids_are_text;  // If the model takes only one kind of sequence id.
  std::int64_t max_rows = 0;
  std::int64_t sequence_slots = 1;
  std::optional<std::chrono::microseconds> sequence_idle_time;
  std::optional<bool> runs_on_gpu;
  bool may_ignore_sequences = false;  // Only the sample's sequence id suggests that it keeps state.
};

// What the user says about a model.
struct ModelChoice {
  std::string name;
  bool echo = false;
  std::optional<InferRequest> sample;
  Permissions permissions;
  std::string version;  // For a server that demands one.
};

// How one wire form took the plain request.
struct FormState {
  transport::Reply reply{transport::Outcome::kUnreachable};
  std::string excuse;  // Why it need not take it, if so.
  bool echo_intact = true;
  std::chrono::steady_clock::duration time{0};

  bool works() const { return reply.succeeded(); }
  bool was_sent() const { return reply.asked.route.has_value(); }
};

// A model under test, and what a first few requests have shown of it.
struct ModelUnderTest : ModelChoice {
  std::vector<std::string> extensions;  // The server's.
  ModelMetadata metadata;
  ModelMetadata served_metadata;  // The same, less the outputs that come neither by default nor by name.
  std::optional<ConfigFacts> config;
  std::map<Transport, std::string> version_needed;  // Where metadata came only with a version.
  bool may_need_a_version = false;  // Nothing works, in a way that an unknown version would explain.

  // The simplest request, which every probe varies in one way.
  std::optional<InferRequest> plain;
  Skip why_no_plain;
  std::map<Wire, FormState> forms;
  bool only_nested_json_works = false;
  bool streams_unadvertised = false;  // The server has no metadata to say so, but has Triton's stream.
  // One probe notes these, to spare the others the same wait.
  mutable bool has_waited_for_a_slot = false;
  mutable bool has_waited_for_a_region = false;
  mutable bool refuses_with_503 = false;
  // A relation that has been proved broken needs less proof on the next form.
  mutable RuleSet broken_relations;

  bool advertises(std::string_view extension) const { return std::ranges::count(extensions, extension) > 0; }
  bool is_decoupled() const { return config && config->decoupled; }
  bool keeps_state() const { return config && config->stateful; }
  bool needs_sequences() const { return keeps_state() && !config->may_ignore_sequences; }

  bool works(Wire wire) const { return forms.contains(wire) && forms.at(wire).works(); }
  bool works_somewhere() const {
    return std::ranges::any_of(transport::kEveryForm, [this](Wire wire) { return works(wire); });
  }
  // A request that is only made from metadata may be one that the model is right to refuse.
  bool plain_is_valid() const { return echo || sample || works_somewhere(); }
  bool takes_any_tensors() const { return echo && metadata.inputs.empty(); }

  Route route(Action action, Transport transport) const {
    return {action, name, version_needed.contains(transport) ? version_needed.at(transport) : version};
  }
};

}  // namespace oipcheck::conformance
