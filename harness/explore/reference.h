#pragma once

// Expected answers that come from another server, a local model, or the explored server's own plainest form.

#include <set>

#include "harness/runner/run_case.h"

namespace oipcheck::harness {

// Where expected answers come from.
struct Reference {
  Target* target = nullptr;
  std::optional<Wire> wire;                  // By default the case's own.
  std::optional<backends::ModelSpec> model;  // On an embedded target, it stands for every model.
  bool sends_individually =
      false;  // Each request goes alone and each sequence whole, with no placement or fault.
  bool judges_refusals = false;      // Or else anything may come of a request that it refuses.
  bool has_batch_tolerance = false;  // See expecting_within_batch_tolerance().
  std::optional<fixtures::Tolerance> tolerance;
  transport::Patience patience = transport::Patience::kBrief;
};

// What came of asking the reference.
struct Consultation {
  fixtures::Case scenario;  // With the reference's answers as its expectations.
  CaseResult setback;       // If that has ended, the reference gave no usable answer, and this says why.
  // For a refusal of a request that was to succeed. The same refusal from the other side is then no pass.
  CaseResult if_both_refuse;
};

// The case's own expectations say only which requests may be refused. An error means that the reference is
// lost.
Result<Consultation> consult(const Reference& reference, Wire wire, const fixtures::Case& original);

using OutputNames = std::set<std::pair<std::string, std::string>>;  // Each with its model's in front.

// How the reference fails to repeat its own answers.
struct Variation {
  OutputNames outputs;    // These have other contents from one time to the next.
  OutputNames last_bits;  // These floats differ only as those of two replicas may.
  bool wholly = false;    // Even whether it answers, or with which outputs, varies.
  bool refuses = false;   // It has refused a request at some time.

  bool names_an_output() const { return !outputs.empty() || !last_bits.empty(); }
};

// The reason for a skip where no output's contents can be compared.
inline constexpr std::string_view kNotDeterministic = "the reference is not deterministic";

// Asks again and again. `answered` is what consult() has made of `original`.
Result<Variation> find_variation(const Reference& reference, Wire wire, const fixtures::Case& original,
                                 const fixtures::Case& answered);

// Leaves of a varying output only the name and the datatype to compare, and gives a tolerance to one that
// varies in its last bits. The result's caveats say so. False if no output's contents are left to compare.
bool set_aside(const Variation& variation, fixtures::Case& answered, CaseResult& result);

// Runs a case that has the reference's answers. A form or an extension that only the reference has is a
// difference.
Status run_against(const Reference& reference, const fixtures::Case& answered, Wire wire, Target& target,
                   RunSettings settings, CaseResult& result);

}  // namespace oipcheck::harness
