#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "fixtures/format/known_failures.h"
#include "harness/runner/results.h"
#include "harness/targets/target.h"

namespace oipcheck {

// An empty list lets everything through.
struct Selection {
  std::vector<std::string> filters;
  std::vector<Wire> wires;
};

struct PlannedCase {
  const Case* scenario;
  Wire wire;
};

std::vector<PlannedCase> select_cases(std::span<const Case> cases, const Selection& selection);

// Marks a listed failure as known, and a listed pass as failed.
void apply_known_failures(std::span<const KnownFailure> known, CaseResult& result);

// A failed result for each entry that matches none of the cases, selected or not.
std::vector<CaseResult> unmatched_known_failures(std::span<const KnownFailure> known,
                                                 std::span<const Case> cases);

// If the target is lost, the cases that are left are skipped. `on_result` hears of each result at once.
RunResult run_cases(std::span<const PlannedCase> plan, Target& target,
                    std::span<const KnownFailure> known = {},
                    const std::function<void(const CaseResult&)>& on_result = nullptr);

}  // namespace oipcheck
