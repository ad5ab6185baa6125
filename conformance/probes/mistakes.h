// Invalid requests that are made from a valid one, for the probes of what a mistake does to other requests.
#pragma once

#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

struct Mistake {
  std::string what;  // As in "an unknown output".
  InferRequest request;
};

// Each can be encoded on the form. Some get as far as the model before anything refuses them, and a lenient
// server may take some, so the caller has to try.
std::vector<Mistake> mistakes_in(const InferRequest& valid, const ModelUnderTest& model, Wire wire);

// The request with `change` more elements in the input at that position than its shape calls for.
Request miscounted(InferRequest request, Wire wire, std::size_t position, std::int64_t change);

}  // namespace oipcheck::conformance
