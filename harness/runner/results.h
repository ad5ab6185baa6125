#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fixtures/format/case.h"
#include "harness/compare/finding.h"

namespace oipcheck {

enum class Verdict : std::uint8_t { kPassed, kFailed, kSkipped, kKnownFailure };

struct CaseResult {
  std::string id;
  std::string wire;  // Empty for a known failure that matches no case, which is reported like one.
  std::string file;
  bool built_in = false;
  Position at;
  Verdict verdict = Verdict::kPassed;
  Findings findings;
  std::string reason;  // Of a skip or a known failure.
  std::set<std::string> not_checked;
  double seconds = 0;
  std::vector<PerPath<DeviceLog>> device_calls;  // For each step that ran on the embedded mock.
};

struct RunResult {
  std::vector<CaseResult> cases;
  std::optional<std::string> error;  // Why the run ended early.

  std::size_t count(Verdict verdict) const {
    std::size_t total = 0;
    for (const CaseResult& result : cases) total += result.verdict == verdict ? 1 : 0;
    return total;
  }
};

}  // namespace oipcheck
