#pragma once

// What --show-copies prints.

#include "harness/runner/results.h"

namespace oipcheck::harness {

// Returns indented lines that list the copies of each step, with calls of one method on one route added up.
std::string copies_text(const CaseResult& result);

}  // namespace oipcheck::harness
