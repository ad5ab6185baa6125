#include "harness/runner/known_failures.h"

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// A probe's id, with the rule that the finding breaks in place of the one that the probe aims at.
std::string id_under_rule(const CaseResult& result, const conformance::Finding& finding) {
  if (!result.file.empty() || !result.id.starts_with("conform/") || finding.rule == nullptr) return result.id;
  return fmt::format("conform/{}{}", finding.rule->id,
                     result.id.substr(result.id.find('/', result.id.find('/') + 1)));
}

// Whatever the entry's pattern.
bool describes(const fixtures::KnownFailure& entry, const conformance::Finding& finding) {
  const bool same_rule = entry.rule.empty() || (finding.rule != nullptr && finding.rule->id == entry.rule);
  const auto is_in_the_message = [&](const std::string& text) {
    return finding.message.find(text) != std::string::npos;
  };
  const bool is_no_worse = !entry.max_error || (finding.errors && finding.errors->incomparable == 0 &&
                                                finding.errors->largest <= *entry.max_error);
  return same_rule && is_no_worse && std::ranges::all_of(entry.contains, is_in_the_message);
}

std::vector<std::string> patterns_of(std::span<const fixtures::KnownFailure> entries) {
  std::vector<std::string> patterns;
  patterns.reserve(entries.size());
  for (const fixtures::KnownFailure& entry : entries) patterns.push_back(entry.pattern);
  return patterns;
}

}  // namespace

KnownFailures::KnownFailures(std::vector<fixtures::KnownFailure> entries)
    : entries_(std::move(entries)), index_(patterns_of(entries_)), uses_(entries_.size()) {}

std::set<std::size_t> KnownFailures::entries_matching_any(std::span<const std::string> ids) const {
  std::set<std::size_t> positions;
  for (const std::string& id : ids)
    std::ranges::copy(index_.matching(id), std::inserter(positions, positions.end()));
  return positions;
}

void KnownFailures::apply(CaseResult& result, bool finds_stale) {
  const std::vector<std::size_t> listing = index_.matching(result.id);
  for (const std::size_t position : listing) {
    const conformance::Rule* rule = conformance::find_rule(entries_[position].rule);
    if (rule != nullptr && result.checked_rules.test(conformance::index_of(*rule)))
      uses_[position].saw_its_rule_checked = true;
  }
  if (result.verdict == Verdict::kSkipped || result.verdict == Verdict::kInapplicable) return;

  std::set<std::size_t> covering;
  for (conformance::Finding& finding : result.findings) {
    for (const std::size_t position :
         entries_matching_any(std::array{result.id, id_under_rule(result, finding)})) {
      if (!describes(entries_[position], finding)) continue;
      finding.severity = conformance::Severity::kKnown;
      covering.insert(position);
      uses_[position].covered_a_finding = true;
    }
  }
  if (!covering.empty()) result.reason = printable(entries_[*covering.begin()].reason);

  for (const std::size_t position : listing) {
    const fixtures::KnownFailure& entry = entries_[position];
    if (!finds_stale || !entry.rule.empty() || covering.contains(position) ||
        result.has(conformance::Severity::kFailure))
      continue;
    result.findings.push_back(
        {result.at, fmt::format("the case passes, so the known failure at {} is stale: narrow or remove it",
                                fixtures::format_place(entry.file, entry.at))});
  }
  result.settle_verdict();
}

std::vector<fixtures::KnownFailure> KnownFailures::entries_to_keep(std::span<const std::string> judged_ids,
                                                                   const CaseIds& ids) const {
  const std::set<std::size_t> matching_a_case = entries_matching_any(ids.all);
  const std::set<std::size_t> matching_one_left_out = entries_matching_any(ids.filtered_out);
  const std::set<std::size_t> put_to_the_test = entries_matching_any(judged_ids);
  std::vector<fixtures::KnownFailure> kept;
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    const bool is_untested = matching_one_left_out.contains(position) ||
                             (matching_a_case.contains(position) && !put_to_the_test.contains(position));
    if (uses_[position].covered_a_finding || is_untested) kept.push_back(entries_[position]);
  }
  return kept;
}

std::vector<CaseResult> KnownFailures::stale_entries(const CaseIds& ids, bool run_is_complete) const {
  const std::set<std::size_t> matching_a_case = entries_matching_any(ids.all);
  const std::set<std::size_t> matching_one_left_out = entries_matching_any(ids.filtered_out);
  std::vector<CaseResult> stale;
  for (std::size_t position = 0; position < entries_.size(); ++position) {
    const fixtures::KnownFailure& entry = entries_[position];
    if (uses_[position].covered_a_finding) continue;
    std::string why;
    if (!matching_a_case.contains(position)) {
      why = "the pattern matches no case";
    } else if (run_is_complete && uses_[position].saw_its_rule_checked &&
               !matching_one_left_out.contains(position)) {
      why = fmt::format("no case that it matches breaks {} in this way", entry.rule);
    } else {
      continue;
    }
    stale.push_back(
        {.id = "known-failures/" + printable(entry.pattern),
         .file = entry.file,
         .at = entry.at,
         .verdict = Verdict::kFailed,
         .findings = {{entry.at, why + ", so the known failure is stale: correct or remove it"}}});
  }
  return stale;
}

}  // namespace oipcheck::harness
