#pragma once

// What came of each case and of the whole run. Every report is made from these.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "conformance/checks/finding.h"
#include "conformance/checks/skip.h"
#include "fixtures/format/case.h"

namespace oipcheck::harness {

// No report lists a probe that is inapplicable.
enum class Verdict : std::uint8_t { kPassed, kFailed, kSkipped, kKnownFailure, kWarned, kInapplicable };

struct CaseResult {
  std::string id;
  std::string wire;  // Empty for a known failure that matches no case, which is reported like one.
  std::string file;  // Empty for a probe.
  bool built_in = false;
  fixtures::Position at;
  Verdict verdict = Verdict::kPassed;
  conformance::Findings findings;
  std::string reason;  // Of a skip or a known failure.
  conformance::Skip::Cause skip_cause = conformance::Skip::Cause::kOther;
  bool inferred = false;              // Some inference succeeded.
  std::string model;                  // Set where a run can have a verdict on one model and none on another.
  std::set<std::string> not_checked;  // The keys of expectations that only the embedded mock can show.
  std::set<std::string> caveats;      // What else the verdict does not cover, a sentence each.
  conformance::RuleSet checked_rules;
  double seconds = 0;
  std::vector<std::vector<Tensor>> outputs;  // Of each reply in turn, if they were asked for.
  std::vector<fixtures::PerPath<backends::DeviceLog>>
      device_calls;                      // For each step that ran on the embedded mock.
  std::vector<fixtures::Case> failures;  // If they are to be saved: what was sent, and what was seen.

  bool has(conformance::Severity severity) const {
    return std::ranges::count(findings, severity, &conformance::Finding::severity) > 0;
  }

  void skip(conformance::Skip why) {
    reason = std::move(why.reason);
    skip_cause = why.cause;
  }

  // Whether it already has a finding, or a reason to be skipped.
  bool has_ended() const { return !findings.empty() || !reason.empty(); }

  // From the findings. With none, a reason makes it a skip.
  void settle_verdict() {
    if (has(conformance::Severity::kFailure)) {
      verdict = Verdict::kFailed;
    } else if (has(conformance::Severity::kKnown)) {
      verdict = Verdict::kKnownFailure;
    } else if (!findings.empty()) {
      verdict = Verdict::kWarned;
    } else if (reason.empty()) {
      verdict = Verdict::kPassed;
    } else {
      verdict = conformance::is_inapplicable(skip_cause) ? Verdict::kInapplicable : Verdict::kSkipped;
    }
    if (verdict == Verdict::kFailed || verdict == Verdict::kWarned) reason.clear();
  }
};

struct RunResult {
  std::vector<CaseResult> cases;
  std::vector<std::string> notes;    // What was found out about the server.
  std::optional<std::string> error;  // Why the run is incomplete.
  bool server_died = false;          // That is because the server did not survive a case, which has failed.

  std::size_t count(Verdict verdict) const {
    return std::ranges::count(cases, verdict, &CaseResult::verdict);
  }
};

}  // namespace oipcheck::harness
