#pragma once

#include "harness/runner/results.h"

namespace oipcheck::harness {

// Indented lines that list the copies of each step, with calls of one method on one route added up.
std::string copies_text(const CaseResult& result);

}  // namespace oipcheck::harness
