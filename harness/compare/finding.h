#pragma once

#include <string>
#include <vector>

#include "fixtures/format/diagnostics.h"

namespace oipcheck {

// One way in which a result is not as expected.
struct Finding {
  Position at;          // Of the expectation, in the case's file.
  std::string message;  // May have several lines; outside text in it has been through printable().
};

using Findings = std::vector<Finding>;

inline void append(Findings& findings, const Findings& more) {
  findings.insert(findings.end(), more.begin(), more.end());
}

}  // namespace oipcheck
