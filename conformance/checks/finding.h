#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conformance/checks/catalogue.h"
#include "conformance/checks/evidence.h"
#include "conformance/checks/tensor_errors.h"
#include "fixtures/format/diagnostics.h"

namespace oipcheck::conformance {

struct ElementDifference {
  std::string index;
  std::string expected;
  std::string actual;
};

enum class Severity : std::uint8_t { kKnown, kWarning, kFailure };

// What kind of thing went wrong, where no rule says it.
enum class Symptom : std::uint8_t {
  kOther,
  kElements,      // A tensor has other values.
  kDeclaration,   // A tensor has another datatype or shape.
  kBeyondLimits,  // A tensor has values that its `finite`, `range` or `matches` rules out.
  kMissingTensor,
  kLate,  // A reply came, but not within its time.
  kNoSnapshot,
  kRefusal,  // Of a request that was to succeed.
  kSuccess,  // Of a request that was to be refused.
  kTimeout,
  kDropped,
  kDevice,     // The simulated device was misused.
  kIdleFault,  // An injected fault never struck.
};

// One way in which a result is not as expected. Outside text in it has been through printable().
struct Finding {
  fixtures::Position at;  // Of the expectation, in the case's file.
  std::string message;    // May have several lines.
  const Rule* rule = nullptr;
  Severity severity = Severity::kFailure;
  std::optional<Evidence> evidence;
  std::vector<ElementDifference> differences;  // Those that the message lists below its first line.
  std::string saved;                           // The fixture that repeats it.
  Symptom symptom = Symptom::kOther;
  std::string detail;  // What tells two causes of one symptom apart: a datatype, or the server's words.
  std::shared_ptr<const TensorErrors> errors;  // If it is about a tensor's values.
};

using Findings = std::vector<Finding>;

inline Finding finding_of(Symptom symptom, fixtures::Position at, std::string message,
                          std::string_view detail = "") {
  return {.at = at, .message = std::move(message), .symptom = symptom, .detail = std::string(detail)};
}

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace oipcheck::conformance
