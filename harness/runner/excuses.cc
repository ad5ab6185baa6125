#include "harness/runner/excuses.h"

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// A probe's id, with the rule that the finding breaks in place of the one that the probe aims at.
std::string id_under_rule(const CaseResult& result, const Finding& finding) {
  if (!result.file.empty() || !result.id.starts_with("conform/") || finding.rule == nullptr) return result.id;
  return fmt::format("conform/{}{}", finding.rule->id,
                     result.id.substr(result.id.find('/', result.id.find('/') + 1)));
}

bool covers(const KnownFailure& entry, const CaseResult& result, const Finding& finding) {
  return (entry.rule.empty() || (finding.rule != nullptr && finding.rule->id == entry.rule)) &&
         finding.message.find(entry.contains) != std::string::npos &&
         (glob_matches(entry.pattern, result.id) ||
          glob_matches(entry.pattern, id_under_rule(result, finding)));
}

bool covers_any(const KnownFailure& entry, const CaseResult& result) {
  return std::ranges::any_of(result.findings,
                             [&](const Finding& finding) { return covers(entry, result, finding); });
}

std::optional<std::string> why_stale(const KnownFailure& entry, const CaseIds& ids, const RunResult& run) {
  const auto matches = [&](const std::string& id) { return glob_matches(entry.pattern, id); };
  if (std::ranges::any_of(run.cases, [&](const CaseResult& result) { return covers_any(entry, result); }))
    return std::nullopt;
  if (std::ranges::none_of(ids.all, matches)) return "the pattern matches no case";
  if (entry.rule.empty() || run.error || std::ranges::any_of(ids.filtered_out, matches)) return std::nullopt;
  const bool checked = std::ranges::any_of(run.cases, [&](const CaseResult& result) {
    return matches(result.id) && result.checked_rules.test(index_of(*find_rule(entry.rule)));
  });
  return checked ? std::optional(fmt::format("no case that it matches breaks {} in this way", entry.rule))
                 : std::nullopt;
}

}  // namespace

void apply_known_failures(std::span<const KnownFailure> known, CaseResult& result, bool finds_stale) {
  if (result.verdict == Verdict::kSkipped || result.verdict == Verdict::kInapplicable) return;
  Findings stale;
  for (const KnownFailure& entry : known) {
    for (Finding& finding : result.findings) {
      if (!covers(entry, result, finding)) continue;
      if (!result.has(Severity::kKnown)) result.reason = printable(entry.reason);
      finding.severity = Severity::kKnown;
    }
    if (entry.rule.empty() && glob_matches(entry.pattern, result.id) && !covers_any(entry, result)) {
      stale = {
          {result.at, fmt::format("the case passes, so the known failure at {} is stale: narrow or remove it",
                                  format_place(entry.file, entry.at))}};
    }
  }
  if (finds_stale && !result.has(Severity::kFailure)) append(result.findings, stale);
  result.settle_verdict();
}

std::vector<CaseResult> stale_known_failures(std::span<const KnownFailure> known, const CaseIds& ids,
                                             const RunResult& run) {
  std::vector<CaseResult> stale;
  for (const KnownFailure& entry : known) {
    if (const auto why = why_stale(entry, ids, run)) {
      stale.push_back(
          {.id = "known-failures/" + printable(entry.pattern),
           .file = entry.file,
           .at = entry.at,
           .verdict = Verdict::kFailed,
           .findings = {{entry.at, *why + ", so the known failure is stale: correct or remove it"}}});
    }
  }
  return stale;
}

}  // namespace oipcheck
