#include "harness/runner/runner.h"

#include "backends/tensor/text.h"
#include "harness/runner/run_case.h"

namespace oipcheck {
namespace {

Result<CaseResult> run_guarded(const PlannedCase& planned, Target& target) {
  try {
    return run_case(*planned.scenario, planned.wire, target);
  } catch (const std::exception& error) {
    return internal_error("the harness failed in {}: {}", planned.scenario->id_on(planned.wire),
                          printable(error.what()));
  }
}

}  // namespace

std::vector<PlannedCase> select_cases(std::span<const Case> cases, const Selection& selection) {
  std::vector<PlannedCase> plan;
  for (const Case& scenario : cases) {
    for (const Wire wire : scenario.wires) {
      const auto matches_id = [&](const std::string& filter) {
        return glob_matches(filter, scenario.id_on(wire));
      };
      if (!selection.wires.empty() && std::ranges::count(selection.wires, wire) == 0) continue;
      if (selection.filters.empty() || std::ranges::any_of(selection.filters, matches_id))
        plan.push_back({&scenario, wire});
    }
  }
  return plan;
}

void apply_known_failures(std::span<const KnownFailure> known, CaseResult& result) {
  for (const KnownFailure& entry : known) {
    if (!glob_matches(entry.pattern, result.id)) continue;
    if (result.verdict == Verdict::kPassed) {
      result.verdict = Verdict::kFailed;
      result.findings.push_back(
          {result.at, fmt::format("the case passes, so the known failure at {} is stale: narrow or remove it",
                                  format_place(entry.file, entry.at))});
      return;
    }
    const auto is_this_fault = [&](const Finding& finding) {
      return finding.message.find(entry.contains) != std::string::npos;
    };
    if (result.verdict == Verdict::kFailed && std::ranges::all_of(result.findings, is_this_fault)) {
      result.verdict = Verdict::kKnownFailure;
      result.reason = printable(entry.reason);
      return;
    }
  }
}

std::vector<CaseResult> unmatched_known_failures(std::span<const KnownFailure> known,
                                                 std::span<const Case> cases) {
  std::vector<CaseResult> stale;
  for (const KnownFailure& entry : known) {
    if (!select_cases(cases, {.filters = {entry.pattern}}).empty()) continue;
    stale.push_back(
        {.id = "known-failures/" + printable(entry.pattern),
         .file = entry.file,
         .at = entry.at,
         .verdict = Verdict::kFailed,
         .findings = {{entry.at,
                       "the pattern matches no case, so the known failure is stale: correct or remove it"}}});
  }
  return stale;
}

RunResult run_cases(std::span<const PlannedCase> plan, Target& target, std::span<const KnownFailure> known,
                    const std::function<void(const CaseResult&)>& on_result) {
  RunResult run;
  for (const PlannedCase& planned : plan) {
    if (!run.error) {
      if (Result<CaseResult> result = run_guarded(planned, target); result.ok()) {
        apply_known_failures(known, run.cases.emplace_back(*std::move(result)));
      } else {
        run.error = result.status().message();
      }
    }
    if (run.error) run.cases.push_back(skipped_case(*planned.scenario, planned.wire, "the run ended early"));
    if (on_result) on_result(run.cases.back());
  }
  return run;
}

}  // namespace oipcheck
