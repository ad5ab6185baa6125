#pragma once

// A reference is whatever gives the expected answers in the place of a fixture's author. It is another
// server, the explored server's own plainest form, or an oracle, which is a model that runs in this process.

#include <chrono>

#include "harness/runner/migration.h"
#include "harness/runner/run_case.h"

namespace oipcheck::harness {

// Where expected answers come from, and how they are asked for.
struct Reference {
  // The use decides what it means if the reference refuses a request.
  enum class Use : std::uint8_t {
    kExplore,  // Anything may then come of that request.
    kDiff,     // The server must refuse it too.
    kFixture,  // The case fails, since its author counts on an answer.
  };

  Target* target = nullptr;
  Use use = Use::kExplore;
  std::optional<Wire> wire;                   // By default, it is asked in the case's own form.
  std::optional<backends::ModelSpec> oracle;  // It answers for every model, on a target from host_oracles().
  // Each request goes alone and each sequence whole, with no placement or injected failure.
  bool sends_individually = false;
  bool has_batch_tolerance = false;  // See expecting_within_batch_tolerance().
  std::optional<fixtures::Tolerance> tolerance;
  transport::Patience patience = transport::Patience::kBrief;
  Migration migration;
};

// Makes a target on which oracles run. They are asked in the form `direct`.
std::unique_ptr<Target> host_oracles(std::chrono::milliseconds timeout);

// What came of asking a reference.
struct Consultation {
  fixtures::Case scenario;  // It has the reference's answers as its expectations.
  RepliesByPlace replies;   // The expectations were made from these.
  CaseResult setback;       // If this has ended, the reference gave no usable answer, and it says why.
  // This ends if the reference refuses a request that was to succeed. The same refusal from the other side is
  // then no pass.
  CaseResult if_both_refuse;
};

// Asks the reference about every request of the case, whose own expectations say only which requests may be
// refused. An error means that the reference is lost.
Result<Consultation> consult(const Reference& reference, Wire wire, const fixtures::Case& original);

// Asks the oracles that a fixture's requests name, and adds their outputs to the fixture's other
// expectations. An oracle that keeps state also gets the other requests to its model.
Result<Consultation> consult_oracles(const fixtures::Case& original);

// Runs a case that has the reference's answers. It is a difference if only the reference has the form, or an
// extension that the case needs.
Status run_against(const Reference& reference, const Consultation& answers, Wire wire, Target& target,
                   RunSettings settings, CaseResult& result);

}  // namespace oipcheck::harness
