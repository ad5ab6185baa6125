#pragma once

// The reports that go to files. docs/cli.md describes their formats.

#include <string>

#include "harness/reports/failure_text.h"

namespace oipcheck::harness {

std::string json_report(const RunResult& run, const RerunFlags& flags);
std::string junit_report(const RunResult& run, const RerunFlags& flags);
std::string html_report(const RunResult& run, const RerunFlags& flags);

}  // namespace oipcheck::harness
