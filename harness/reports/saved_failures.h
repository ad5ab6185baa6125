#pragma once

#include "harness/reports/secrets.h"

namespace oipcheck {

struct Saving {
  std::string folder;
  ServerMetadata server;
  bool strict = false;
};

// Writes each of the result's failures as a fixture, and notes its path there. The findings have been masked.
Status save_failures(const Saving& saving, const Secrets& secrets, CaseResult& result);

// Each once.
std::vector<std::string> saved_files(const Findings& findings);

}  // namespace oipcheck
