#pragma once

// Commands for a reader to paste. Each is one printable line, whatever its arguments hold.

#include <optional>
#include <string>
#include <vector>

#include "harness/runner/results.h"

namespace oipcheck::harness {

// The flags that meet the same target again, word by word and with credentials masked.
struct RerunFlags {
  std::vector<std::string> oipcheck;
  std::vector<std::string> curl;
  std::string command;  // It is empty for `run` and `conform`.
};

// Returns the command that runs just this case.
std::string rerun_command(const CaseResult& result, const RerunFlags& flags);

// Returns the command that sends the request again, if it was a REST one.
std::optional<std::string> curl_command(const conformance::Evidence& evidence, const RerunFlags& flags);

}  // namespace oipcheck::harness
