#pragma once

// A variation is the way in which a reference fails to repeat its own answers. A difference in what it does
// not repeat cannot be blamed on the server.

#include <set>

#include "harness/runner/reference.h"

namespace oipcheck::harness {

// Each output's name has its model's name in front.
using OutputNames = std::set<std::pair<std::string, std::string>>;

struct Variation {
  OutputNames outputs;    // These have other contents from one time to the next.
  OutputNames last_bits;  // These floats differ only as those of two replicas may.
  bool wholly = false;    // Even whether it answers, how often, or with which outputs, varies.
  bool refuses = false;   // It has refused a request at some time.

  bool names_an_output() const { return !outputs.empty() || !last_bits.empty(); }
};

// This is the reason for a skip where no output's contents can be compared.
inline constexpr std::string_view kNotDeterministic = "the reference is not deterministic";

// Asks the reference again and again, and judges each output as conformance/probes/repeatability.h does.
// `first` is what consult() has made of `original`.
Result<Variation> find_variation(const Reference& reference, Wire wire, const fixtures::Case& original,
                                 const Consultation& first);

// Leaves of a varying output only the name and the datatype to compare, and gives a tolerance to one that
// varies in its last bits. The result's caveats say so. Returns false if no output's contents are left to
// compare.
bool set_aside(const Variation& variation, fixtures::Case& answered, CaseResult& result);

}  // namespace oipcheck::harness
