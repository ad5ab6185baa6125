#pragma once

// The file that --sample names is a fixture, or else the JSON body of one inference request.

#include "fixtures/format/loader.h"

namespace oipcheck::harness {

// Reads a request's body as a suite with one case, whose request names no model. What is wrong with the body
// is in the suite's diagnostics. It returns nothing if the file is to be read as a fixture.
std::optional<fixtures::Suite> load_request_body(const std::string& path);

}  // namespace oipcheck::harness
