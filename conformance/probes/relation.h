// A model's function is unknown, but some of its relations are not: the same requests must get the same
// answers in two circumstances. This puts such a relation to the test without blaming the server for a noisy
// model.
#pragma once

#include "conformance/probes/deviations.h"
#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

// Sends some requests, and returns their answers in the same order each time. It returns none if this try
// shows nothing. `run` counts its own calls from 0.
using Experiment = std::function<Answers(unsigned run)>;

struct Relation {
  std::string circumstance;  // Opens the finding, as in "after a larger request, the answer is another".
  Experiment usual;
  Experiment varied;
  Closeness closeness = Closeness::kRounding;
  unsigned rounds = 1;  // How often `varied` runs if nothing deviates. A slow model gets fewer.
  Answers first;        // What `usual` gives, if that is at hand.
  RuleId rule;          // By default the probe's.
};

// Once an output deviates, both experiments are repeated in turn. An output that also varies under the usual
// one is set aside. The probe fails only if chance cannot explain that the deviations all fall to the varied
// one, and it is skipped if the question stays open. If no output is left to compare, the rule is not
// applied.
void expect_relation(ProbeContext& probe, const Relation& relation);

// If an output deviates at random, the chance that all of its deviations fall among the varied runs. This is
// Fisher's exact test, so it holds however rare the noise is.
double chance_of(unsigned deviations, unsigned varied_runs, unsigned usual_runs);

}  // namespace oipcheck::conformance
