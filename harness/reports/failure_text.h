#pragma once

// Findings as indented lines of text, for the terminal and for the JUnit report.

#include <string>

#include "harness/reports/by_rule.h"
#include "harness/reports/shell_lines.h"

namespace oipcheck::harness {

// Returns the first finding's place, such as "fixtures/batching/split.yaml:21:25". A probe has none.
std::string place_of(const CaseResult& result);

// Returns a case's findings, and the rerun command.
std::string failure_details(const CaseResult& result, const RerunFlags& flags);

// Returns a text such as "SHOULD, in 3 cases on rest-json, grpc-raw".
std::string extent_of(const Breach& breach);

// Returns the proof of a broken rule, its other symptoms and its remedy.
std::string breach_details(const Breach& breach, const RerunFlags& flags);

inline std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace oipcheck::harness
