#pragma once

// A failure is one finding of `explore` or `diff`, with the plan that shows it. These functions tell whether
// two have the same cause, and name that cause.

#include "harness/explore/plan.h"

namespace oipcheck::harness {

struct Failure {
  Plan plan;
  conformance::Finding finding;
  fixtures::Case scenario;  // This is what was sent and seen, and is to be saved.
  bool repeats = true;
};

// Returns whether an answer came, and is not the one that was expected.
bool is_a_difference(const conformance::Finding& finding);

// Returns whether the request timed out, or its connection was lost.
bool got_no_reply(const conformance::Finding& finding);

// Returns whether the step was a stream that the server ended with an error, as against an error in a
// message.
bool ends_with_an_error_status(const fixtures::Step& step);

// Returns what must stay the same while a failure is shrunk.
std::string kind_of_symptom(const conformance::Finding& finding);

// This is finer than the kind. Findings with the same signature are taken to have the same cause.
std::string signature_of_symptom(const conformance::Finding& finding, Wire wire);

// Drops the differences that only restate a broken rule on which outputs a reply must have.
void drop_consequences(conformance::Findings& findings);

// A request is sent under the rule that a wrong answer would break. This files a shrunk failure under the
// rule that it does break, or under none, so that the report gives no remedy for another fault.
void file_under_its_cause(const ExploredModel& explored, Failure& failure);

// Turns the finding of a request after which the server was lost into the report of its death.
Failure as_a_death(Failure failure, const Status& loss);

// Makes a failure's case one that a fixture can spell, and that passes on the mock.
void make_fit_to_save(const ExploredModel& explored, fixtures::Case& scenario);

}  // namespace oipcheck::harness
