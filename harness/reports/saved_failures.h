#pragma once

// The fixtures that --save-failures writes.

#include "harness/runner/results.h"

namespace oipcheck::harness {

struct Saving {
  std::string folder;
  ServerMetadata server;
  bool strict = false;
};

// Writes each of the result's failures as a fixture, and notes its path there. The result has been masked.
Status save_failures(const Saving& saving, CaseResult& result);

// Returns the files in which the findings were saved, each once.
std::vector<std::string> saved_files(const conformance::Findings& findings);

}  // namespace oipcheck::harness
