#pragma once

#include <set>

#include "backends/codecs/json_long_arrays.h"
#include "conformance/checks/judgement.h"

// The state and the steps that the sources behind check_reply() share. Nothing else should include this.
namespace oipcheck::conformance {

// One reply while it is being checked.
struct Inspection {
  const transport::Reply& reply;
  Judgement judgement;
  // These `data` members stand for long arrays that decoding has proved sound. See abridge_decoded_reply().
  std::set<const JsonValue*> sound_data;

  // Notes that the rule was applied, and adds a finding unless `holds`, which it returns. Outside text among
  // the arguments must be printable.
  template <typename... Args>
  bool require(RuleId rule, bool holds, fmt::format_string<Args...> format, Args&&... args) {
    judgement.applied(rule);
    if (!holds) judgement.add(rule, {.message = fmt::format(format, std::forward<Args>(args)...)}, reply);
    return holds;
  }

  bool require(RuleId rule, const Status& status, std::string_view subject) {
    return require(rule, status.ok(), "{}: {}", subject, printable(status.message()));
  }

  bool is_shared(std::string_view output) const {
    return reply.asked.inference && std::ranges::count(reply.asked.inference->shared_outputs, output) > 0;
  }

  const Route& route() const { return reply.asked.route.value(); }
};

inline void inspect_metadata_name(Inspection& inspection, std::string_view name) {
  inspection.require("model.metadata-io", name == inspection.route().model,
                     "asked about model {}, but the metadata names {}", cite(inspection.route().model),
                     cite(name));
}

// Each of these takes a reply that has arrived, to one of the protocol's six calls.
void inspect_rest(Inspection& inspection);
void inspect_grpc(Inspection& inspection);

// This takes any reply of `generate` or a stream of events, even one that has broken off.
void inspect_generated(Inspection& inspection);

// Parses an inference reply without its long arrays of numbers, whose tree would take several times the
// memory of their text, and notes them in `sound_data`. Returns nothing unless decoding has already proved
// that none of them breaks a rule.
std::optional<AbridgedJson> abridge_decoded_reply(Inspection& inspection, std::string_view json);

void inspect_rest_outputs(Inspection& inspection, const JsonValue& outputs, std::string_view binary);

// Requires the object to have a member of this kind, and returns whether it does.
bool require_member(Inspection& inspection, RuleId rule, const JsonValue& object, std::string_view key,
                    JsonValue::Kind kind, std::string_view subject);

// A parameter's value must be a scalar; null counts as absent.
void inspect_rest_parameters(Inspection& inspection, const JsonValue& owner, std::string_view subject);

}  // namespace oipcheck::conformance
