#pragma once

#include <string>

#include "harness/reports/by_rule.h"
#include "harness/reports/shell_lines.h"

// Findings as indented lines.
namespace oipcheck::harness {

// "fixtures/batching/split.yaml:21:25": the first finding's place. Empty for a probe.
std::string place_of(const CaseResult& result);

// A case's findings, and the rerun command.
std::string failure_details(const CaseResult& result, const RerunFlags& flags);

// "SHOULD, in 3 cases on rest-json, grpc-raw"
std::string extent_of(const Breach& breach);

// A broken rule: its proof, its other symptoms and its remedy.
std::string breach_details(const Breach& breach, const RerunFlags& flags);

inline std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace oipcheck::harness
