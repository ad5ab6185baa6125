#pragma once

#include <string>

#include "harness/reports/failure_text.h"

// docs/cli.md describes the formats.
namespace oipcheck::harness {

std::string json_report(const RunResult& run, const RerunFlags& flags);
std::string junit_report(const RunResult& run, const RerunFlags& flags);
std::string html_report(const RunResult& run, const RerunFlags& flags);

}  // namespace oipcheck::harness
