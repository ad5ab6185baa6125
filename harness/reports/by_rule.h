#pragma once

#include <map>
#include <vector>

#include "harness/runner/results.h"

// A run, seen from the rules. The results point into it.
namespace oipcheck::harness {

struct Sighting {
  const CaseResult* result;
  const conformance::Finding* finding;
};

struct Breach {
  const conformance::Rule* rule;
  std::vector<Sighting> sightings;  // The gravest first, and of those the rule's own probes.

  conformance::Severity severity() const { return sightings.front().finding->severity; }

  // One sighting for each distinct message, with the known ones left out if there are others.
  std::vector<Sighting> symptoms() const;
};

// The gravest first, and otherwise in the catalogue's order.
std::vector<Breach> breaches_of(const RunResult& run);

Verdict verdict_of(conformance::Severity severity);

// For each rule of the catalogue, the verdict on each wire form where it came into play.
std::vector<std::map<std::string, Verdict>> verdicts_by_rule(const RunResult& run);

// "passed", "known-failure"
std::string_view name_of(Verdict verdict);

}  // namespace oipcheck::harness
