#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conformance/checks/catalogue.h"
#include "conformance/checks/evidence.h"
#include "fixtures/format/diagnostics.h"

namespace oipcheck {

struct ElementDifference {
  std::string index;
  std::string expected;
  std::string actual;
};

enum class Severity : std::uint8_t { kKnown, kWarning, kFailure };

// One way in which a result is not as expected. Outside text in it has been through printable().
struct Finding {
  Position at;          // Of the expectation, in the case's file.
  std::string message;  // May have several lines.
  const Rule* rule = nullptr;
  Severity severity = Severity::kFailure;
  std::optional<Evidence> evidence;
  std::vector<ElementDifference> differences;  // Those that the message lists below its first line.
  std::string saved;                           // The fixture that repeats it.
};

using Findings = std::vector<Finding>;

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace oipcheck
