#pragma once

#include <chrono>

#include <string>
#include <vector>

#include "conformance/conversation/serving.h"
#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

// A short script of requests that aims at one rule. It may break others on its way.
struct Probe {
  RuleId rule;
  std::string name;
  std::vector<Wire> wires;
  ProbeContext::Script script;
  bool per_model = true;
  std::string_view extension;  // Unless that is advertised, a broken EXT rule only warns.
  // It is skipped where one of these has been found broken, since it would only find the same fault again.
  std::vector<RuleId> presupposes;
  bool sends_mistakes = false;
  // No server advertises its extension, so one that answers on the route is held to the rules.
  bool finds_its_extension = false;

  // "conform/infer.ok/plain[echo]/rest-json"
  std::string id(std::string_view model, Wire wire) const;
};

using Probes = std::vector<Probe>;

// For a probe whose requests are many, and whose rule has little to do with how tensors are encoded.
inline const std::vector kOneFormEach{Wire::kRestJson, Wire::kGrpcRaw};

// The same for every server, in the catalogue's order; one that does not apply skips. Those that send invalid
// requests come last, in case the server does not survive them.
const Probes& all_probes();

// The parts of that list.
void add_service_probes(Probes& probes);
void add_request_probes(Probes& probes);
void add_order_probes(Probes& probes);
void add_form_probes(Probes& probes);
void add_echo_probes(Probes& probes);
void add_consistency_probes(Probes& probes);
void add_isolation_probes(Probes& probes);
void add_history_probes(Probes& probes);
void add_cache_probes(Probes& probes);
void add_row_probes(Probes& probes);
void add_sequence_state_probes(Probes& probes);
void add_stream_relation_probes(Probes& probes);
void add_http_probes(Probes& probes);
void add_metadata_probes(Probes& probes);
void add_sequence_probes(Probes& probes);
void add_stream_probes(Probes& probes);
void add_generate_probes(Probes& probes);
void add_generate_relations(Probes& probes);
void add_classification_probes(Probes& probes);
void add_shared_memory_probes(Probes& probes);
void add_model_info_probes(Probes& probes);
void add_repository_probes(Probes& probes);
void add_invalid_probes(Probes& probes);

// The rule that a form breaks by refusing ordinary tensors like these.
RuleId rule_for_refusal(std::span<const Tensor> inputs, Wire wire);

inline const Skip kNeedsEcho{"needs an echo model; see --echo", Skip::Cause::kNeedsEcho};

// Ends the probe unless the model is an echo that takes any tensors.
void require_any_tensors(ProbeContext& probe);

// Sends the plain request patiently, and fails if the server stays busy.
void require_not_busy_for_good(ProbeContext& probe);

// For an extension that can be told from its absence only by the server's word.
Probe if_advertised(std::string_view extension, Probe probe);

// Skips if the reply shows that an extension which is not advertised is absent too. Else it must be a
// success.
void require_extension(ProbeContext& probe, const transport::Reply& reply, std::string_view extension);

// Asks until `holds`, for up to `patience`: some changes show only a moment after the reply.
bool poll_until(std::chrono::milliseconds patience, const std::function<bool()>& holds);

// The plain request, with three inputs if the model takes any, and asking for every output by name.
InferRequest naming_all_outputs(ProbeContext& probe);

}  // namespace oipcheck::conformance
