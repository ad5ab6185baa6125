#include "conformance/probes/probes.h"

namespace oipcheck::conformance {

std::string Probe::id(std::string_view model, Wire wire) const {
  return fmt::format("conform/{}/{}{}/{}", rule->id, name,
                     per_model ? "[" + escape_path_segment(model) + "]" : "", name_of(wire));
}

const Probes& all_probes() {
  static const Probes kProbes = [] {
    Probes probes;
    add_service_probes(probes);
    add_request_probes(probes);
    add_order_probes(probes);
    add_form_probes(probes);
    add_echo_probes(probes);
    add_consistency_probes(probes);
    add_isolation_probes(probes);
    add_history_probes(probes);
    add_cache_probes(probes);
    add_row_probes(probes);
    add_sequence_state_probes(probes);
    add_stream_relation_probes(probes);
    add_http_probes(probes);
    add_metadata_probes(probes);
    add_sequence_probes(probes);
    add_stream_probes(probes);
    add_generate_probes(probes);
    add_generate_relations(probes);
    add_classification_probes(probes);
    add_shared_memory_probes(probes);
    add_model_info_probes(probes);
    add_repository_probes(probes);
    std::ranges::stable_sort(probes, {}, [](const Probe& probe) { return index_of(*probe.rule); });
    // A server that keeps the slots of ended sequences would fail or hold up every other probe.
    std::ranges::stable_partition(
        probes, [](const Probe& probe) { return probe.rule == RuleId("sequence.slots-return"); });
    std::ranges::stable_partition(probes, [](const Probe& probe) { return !probe.sends_mistakes; });
    add_invalid_probes(probes);
    return probes;
  }();
  return kProbes;
}

}  // namespace oipcheck::conformance
