#include "mocks/behaviours/behaviours.h"

#include "backends/tensor/text.h"
#include "fixtures/format/diagnostics.h"

namespace oipcheck::mocks {
namespace {

CallKind calls_about(std::string_view rule) {
  if (rule.starts_with("health.")) return CallKind::kHealth;
  if (rule == "model.properties") return CallKind::kMetadata;
  if (rule == "grpc.core-methods") return CallKind::kReadiness;
  return rule.find("metadata") != std::string_view::npos && !rule.starts_with("infer.")
             ? CallKind::kMetadata
             : CallKind::kInference;
}

// N, N-M, N- or P%.
Result<Trigger> parse_trigger(std::string_view text) {
  Trigger trigger;
  if (text.ends_with('%')) {
    trigger.chance = parse_number<double>(text.substr(0, text.size() - 1)).value_or(-1) / 100;
  } else {
    const std::size_t dash = text.find('-');
    trigger.first = parse_number<std::uint64_t>(text.substr(0, dash)).value_or(0);
    if (dash == std::string_view::npos) trigger.last = trigger.first;
    if (dash < text.size() - 1) trigger.last = parse_number<std::uint64_t>(text.substr(dash + 1)).value_or(0);
  }
  if (trigger.first >= 1 && trigger.last >= trigger.first && trigger.chance >= 0 && trigger.chance <= 1)
    return trigger;
  return invalid_argument(
      "after @ comes a call such as 3, a range such as 1-3 or 4-, or a chance such as 25%");
}

Result<Behaviour> find_behaviour(std::string_view kind, const Behaviours& behaviours, std::string_view name) {
  if (const Behaviour* behaviour = find_named(behaviours, name)) return *behaviour;
  std::vector<std::string_view> known;
  for (const Behaviour& behaviour : behaviours) known.push_back(behaviour.name);
  return invalid_argument("unknown {0} {1}; did you mean '{2}'? See oipcheck list --{0}s", kind, cite(name),
                          fixtures::nearest(name, known));
}

}  // namespace

Result<Behaviour> parse_fault(std::string_view text) {
  const std::size_t at = text.find('@');
  const std::string_view head = text.substr(0, at);
  const std::size_t equals = head.find('=');
  Behaviours faults = all_faults();
  std::ranges::move(field_faults(), std::back_inserter(faults));
  OIP_ASSIGN(Behaviour fault, find_behaviour("fault", faults, head.substr(0, equals)));
  const std::string place = "fault " + cite(text);
  if (equals != std::string_view::npos) OIP_TRY(set_value(fault, head.substr(equals + 1)).within(place));
  if (at == std::string_view::npos) return fault;
  const Result<Trigger> trigger = parse_trigger(text.substr(at + 1));
  OIP_TRY(trigger.status().within(place));
  fault.trigger = *trigger;
  return fault;
}

Behaviours all_faults() {
  Behaviours faults;
  for (const Behaviours& part : {service_faults(), infer_faults(), encoding_faults(), extension_faults(),
                                 relation_faults(), stream_faults(), http_faults(), generate_faults()})
    faults.insert(faults.end(), part.begin(), part.end());
  for (Behaviour& fault : faults) {
    if (fault.about == CallKind::kInference) fault.about = calls_about(fault.name);
  }
  std::ranges::sort(faults, {}, &Behaviour::name);
  std::ranges::move(client_faults(), std::back_inserter(faults));
  return faults;
}

Result<Behaviours> choose_behaviours(std::span<const std::string> faults,
                                     std::span<const std::string> quirks) {
  Behaviours chosen;
  for (const std::string& name : quirks) OIP_TRY(find_behaviour("quirk", all_quirks(), name).status());
  for (const Behaviour& quirk : quirks.empty() ? Behaviours() : all_quirks()) {
    if (std::ranges::count(quirks, quirk.name) > 0) chosen.push_back(quirk);
  }
  Behaviours parsed;
  for (auto text = faults.begin(); text != faults.end(); ++text) {
    if (std::find(faults.begin(), text, *text) != text) continue;
    OIP_ASSIGN(parsed.emplace_back(), parse_fault(*text));
  }
  std::ranges::stable_sort(parsed, {}, &Behaviour::name);
  std::ranges::move(parsed, std::back_inserter(chosen));
  return chosen;
}

}  // namespace oipcheck::mocks
