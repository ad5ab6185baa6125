#pragma once

// In `diff`, the reference's answers take the place of those that a fixture spells out. What the fixture says
// with no values, such as a range or an output to ignore, still holds.

#include "harness/runner/migration.h"

namespace oipcheck::harness {

// Leaves only those limits, under the outputs' new names, and whether the request may be refused. A
// snapshot's tolerances stay too, since they say how near two versions of the model must be.
void drop_expected_answers(const NameMap& new_names, fixtures::Exchange& exchange);

// Adds what has been left in `written` to an expectation that is made from the reference's answer.
void add_limits(const fixtures::ExpectedReply& written, bool with_tolerances,
                fixtures::ExpectedReply& expected);

}  // namespace oipcheck::harness
