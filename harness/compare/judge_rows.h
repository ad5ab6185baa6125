#pragma once

// A data set is judged twice. Each reply must have the right outputs for its rows, and the values of all the
// replies are then compared at once, so that a `share` and the figures of a failure cover every row.

#include "conformance/checks/finding.h"
#include "fixtures/format/data_set.h"

namespace oipcheck::harness {

// Returns an exchange that has only an expectation and a time budget.
fixtures::Exchange exchange_for_a_part(const fixtures::Exchange& whole, fixtures::RowRange rows);

// `joined` are the outputs of all the replies.
fixtures::ExpectedReply expectation_for_all_rows(fixtures::ExpectedReply expected,
                                                 std::span<const Tensor> joined);

// Each output that is listed, or that goes into a snapshot, must have as many rows as its request.
conformance::Findings check_row_counts(const fixtures::Exchange& whole, fixtures::RowRange rows,
                                       std::span<const Tensor> outputs);

// Makes a finding on one reply start with its rows.
void name_the_rows(const fixtures::DataSet& data_set, fixtures::RowRange rows, conformance::Finding& finding);

// Makes a finding on a tensor with a row for each of the data set's end with those that fail.
void list_the_failing_rows(const fixtures::DataSet& data_set, std::span<const Tensor> outputs,
                           conformance::Finding& finding);

}  // namespace oipcheck::harness
