#include "harness/reports/by_rule.h"

#include <set>

namespace oipcheck::harness {

std::vector<Sighting> Breach::symptoms() const {
  std::vector<Sighting> distinct;
  std::set<std::string_view> messages;
  for (const Sighting& seen : sightings) {
    if (seen.finding->severity == conformance::Severity::kKnown &&
        severity() != conformance::Severity::kKnown)
      break;
    if (messages.insert(seen.finding->message).second) distinct.push_back(seen);
  }
  return distinct;
}

std::vector<Breach> breaches_of(const RunResult& run) {
  std::vector<Breach> breaches;
  breaches.reserve(conformance::kRules.size());
  for (const conformance::Rule& rule : conformance::kRules) breaches.push_back({&rule});
  for (const CaseResult& result : run.cases) {
    for (const conformance::Finding& finding : result.findings) {
      if (finding.rule != nullptr)
        breaches[conformance::index_of(*finding.rule)].sightings.push_back({&result, &finding});
    }
  }
  std::erase_if(breaches, [](const Breach& breach) { return breach.sightings.empty(); });
  for (Breach& breach : breaches) {
    std::ranges::stable_sort(breach.sightings, std::greater<>(),
                             [own = fmt::format("conform/{}/", breach.rule->id)](const Sighting& seen) {
                               return std::pair(seen.finding->severity, seen.result->id.starts_with(own));
                             });
  }
  std::ranges::stable_sort(breaches, std::greater<>(), &Breach::severity);
  return breaches;
}

Verdict verdict_of(conformance::Severity severity) {
  return std::array{Verdict::kKnownFailure, Verdict::kWarned, Verdict::kFailed}.at(
      static_cast<std::size_t>(severity));
}

std::vector<std::map<std::string, Verdict>> verdicts_by_rule(const RunResult& run) {
  std::vector<std::map<std::string, Verdict>> verdicts(conformance::kRules.size());
  for (const Breach& breach : breaches_of(run)) {
    for (const Sighting& seen : breach.sightings)
      verdicts[conformance::index_of(*breach.rule)].emplace(seen.result->wire,
                                                            verdict_of(seen.finding->severity));
  }
  for (const CaseResult& result : run.cases) {
    for (std::size_t rule = 0; rule < conformance::kRules.size(); ++rule) {
      if (result.checked_rules.test(rule)) verdicts[rule].try_emplace(result.wire, Verdict::kPassed);
    }
  }
  return verdicts;
}

std::string_view name_of(Verdict verdict) {
  return std::array{"passed", "failed", "skipped", "known-failure", "warned", "inapplicable"}.at(
      static_cast<std::size_t>(verdict));
}

}  // namespace oipcheck::harness
