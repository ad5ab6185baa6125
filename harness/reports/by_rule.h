#pragma once

// A run's findings and verdicts, grouped by rule. What these functions return points into the run.

#include <map>
#include <vector>

#include "harness/runner/results.h"

namespace oipcheck::harness {

// One finding, with the case in which it was made.
struct Sighting {
  const CaseResult* result;
  const conformance::Finding* finding;
};

// A broken rule, with all the findings that show it.
struct Breach {
  const conformance::Rule* rule;
  std::vector<Sighting> sightings;  // The gravest come first, and of those the rule's own probes.

  conformance::Severity severity() const { return sightings.front().finding->severity; }

  // Returns one sighting for each distinct message, with the known ones left out if there are others.
  std::vector<Sighting> symptoms() const;
};

// The gravest come first, and otherwise they are in the catalogue's order.
std::vector<Breach> breaches_of(const RunResult& run);

Verdict verdict_of(conformance::Severity severity);

// Returns, for each rule of the catalogue, the verdict on each wire form where it came into play.
std::vector<std::map<std::string, Verdict>> verdicts_by_rule(const RunResult& run);

// Returns the word that the reports use, such as "passed" or "known-failure".
std::string_view name_of(Verdict verdict);

}  // namespace oipcheck::harness
