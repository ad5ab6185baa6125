#include "harness/runner/coverage.h"

#include <algorithm>

namespace oipcheck::harness {
namespace {

bool is_left_out_for(const CaseResult& result, conformance::Skip::Cause cause) {
  return result.findings.empty() && !result.reason.empty() && result.skip_cause == cause;
}

}  // namespace

std::optional<std::string> why_no_verdict(const RunResult& run) {
  if (run.error || run.count(Verdict::kFailed) > 0) return std::nullopt;
  std::set<std::string_view> served_models;
  std::set<std::string_view> judged_models;
  for (const CaseResult& result : run.cases) {
    if (result.inferred) served_models.insert(result.model);
    if (result.verdict != Verdict::kSkipped) judged_models.insert(result.model);
  }
  std::vector<std::string> reasons;
  std::set<std::string_view> unchecked_models;
  for (const CaseResult& result : run.cases) {
    const bool wanted = is_left_out_for(result, conformance::Skip::Cause::kNoVerdict) ||
                        is_left_out_for(result, conformance::Skip::Cause::kNeedsSample);
    // These leave only some requests unchecked, unless there were no others.
    const bool hindered = is_left_out_for(result, conformance::Skip::Cause::kDecoupled) ||
                          is_left_out_for(result, conformance::Skip::Cause::kTurnedAway);
    // None of the model's generated requests could be compared, which another model's passes must not hide.
    const bool incomparable = result.file.empty() && !result.caveats.empty() && !judged_models.empty() &&
                              !judged_models.contains(result.model);
    if (!wanted && !incomparable && (served_models.contains(result.model) || !hindered)) continue;
    if (!result.file.empty()) return fmt::format("no verdict on {}: {}", result.id, result.reason);
    if (result.model.empty()) return "no verdict on inference: " + result.reason;
    if (unchecked_models.insert(result.model).second)
      reasons.push_back(fmt::format("no verdict on model {}: {}", cite(result.model), result.reason));
  }
  if (reasons.empty()) return std::nullopt;
  return join(reasons, "; ");
}

std::optional<std::string> what_flags_would_add(const RunResult& run) {
  const auto count = [&](conformance::Skip::Cause cause) {
    return std::ranges::count_if(run.cases,
                                 [&](const CaseResult& result) { return is_left_out_for(result, cause); });
  };
  std::vector<std::string> parts;
  if (const auto probes = count(conformance::Skip::Cause::kNeedsSample); probes > 0)
    parts.push_back(
        fmt::format("--sample with a valid request would add up to {}", count_of(probes, "probe")));
  if (const auto probes = count(conformance::Skip::Cause::kNeedsEcho); probes > 0)
    parts.push_back(fmt::format("--echo on a model that returns its inputs would add up to {}",
                                count_of(probes, "probe")));
  if (parts.empty()) return std::nullopt;
  return join(parts, ", and ");
}

}  // namespace oipcheck::harness
