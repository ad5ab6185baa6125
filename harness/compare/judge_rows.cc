#include "harness/compare/judge_rows.h"

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// Returns nothing if any shape will do.
std::optional<Shape> shape_of_a_part(const fixtures::ExpectedTensor& whole, std::int64_t all_rows,
                                     std::int64_t rows) {
  const bool has_a_shape = !whole.any_contents && !whole.any_shape && !whole.loose;
  std::optional<Shape> shape = has_a_shape ? whole.tensor.shape : whole.shape_pattern;
  if (!shape || shape->empty()) return std::nullopt;
  if (shape->front() == kAnySize) return shape;
  // A reference or a snapshot may have an output that does not go by rows.
  if (shape->front() != all_rows) return std::nullopt;
  shape->front() = rows;
  return shape;
}

std::string lines_of(const fixtures::DataSet& data_set, fixtures::RowRange rows) {
  if (data_set.lines.empty()) return "";
  if (rows.count == 1) return fmt::format(" (line {})", data_set.lines[rows.first]);
  return fmt::format(" (lines {} to {})", data_set.lines[rows.first],
                     data_set.lines[rows.first + rows.count - 1]);
}

std::string text_of(const fixtures::DataSet& data_set, fixtures::RowRange rows) {
  if (rows.count == 1) return fmt::format("row {}{}", rows.first, lines_of(data_set, rows));
  return fmt::format("rows {} to {}{}", rows.first, rows.first + rows.count - 1, lines_of(data_set, rows));
}

std::string name_of(const fixtures::DataSet& data_set) {
  return data_set.table.empty() ? "the data set" : data_set.table;
}

}  // namespace

fixtures::Exchange exchange_for_a_part(const fixtures::Exchange& whole, fixtures::RowRange rows) {
  const fixtures::ExpectedReply& expected = whole.expect;
  fixtures::Exchange part{.expect = {.at = expected.at,
                                     .id = expected.id,
                                     .version = expected.version,
                                     .parameters = expected.parameters,
                                     .ignores_other_outputs = expected.ignores_other_outputs,
                                     .ignored_outputs = expected.ignored_outputs},
                          .within = whole.within};
  if (!expected.outputs) return part;
  part.expect.outputs.emplace();
  for (const fixtures::ExpectedTensor& output : *expected.outputs) {
    const Tensor& tensor = output.tensor;
    part.expect.outputs->push_back(
        {.at = output.at,
         .tensor = {tensor.name, tensor.datatype, {0}, "", tensor.parameters, tensor.packed},
         .any_contents = true,
         .any_datatype = output.any_datatype,
         .shape_pattern = shape_of_a_part(output, whole.data_set->row_count, rows.count),
         .loose = output.loose});
  }
  return part;
}

fixtures::Exchange exchange_for_all_values(const fixtures::Exchange& whole) {
  fixtures::Exchange all{
      .request = InferRequest{whole.model()}, .expect = whole.expect, .snapshot = whole.snapshot};
  if (!all.expect.outputs) return all;
  // Each part has had the pattern, but parts of several widths are joined into a flat list.
  for (fixtures::ExpectedTensor& output : *all.expect.outputs) output.shape_pattern.reset();
  return all;
}

void name_the_rows(const fixtures::DataSet& data_set, fixtures::RowRange rows,
                   conformance::Finding& finding) {
  finding.message.insert(0, fmt::format("{} of {}: ", text_of(data_set, rows), name_of(data_set)));
}

void list_the_failing_rows(const fixtures::DataSet& data_set, std::span<const Tensor> outputs,
                           conformance::Finding& finding) {
  constexpr std::size_t kMaxRunsListed = 12;
  if (!finding.errors || finding.errors->failing_rows.empty()) return;
  const conformance::TensorErrors& errors = *finding.errors;
  const Tensor* output = find_named(outputs, errors.tensor);
  if (output == nullptr || output->shape.empty() || output->shape.front() != data_set.row_count) return;

  std::vector<fixtures::RowRange> runs;
  std::size_t listed = 0;
  for (const std::size_t row : errors.failing_rows) {
    const bool goes_on = !runs.empty() && std::cmp_equal(runs.back().first + runs.back().count, row);
    if (!goes_on && runs.size() == kMaxRunsListed) break;
    if (!goes_on) runs.push_back({static_cast<std::int64_t>(row), 0});
    ++runs.back().count;
    ++listed;
  }
  std::vector<std::string> texts;
  texts.reserve(runs.size());
  for (const fixtures::RowRange run : runs) texts.push_back(text_of(data_set, run));
  if (listed < errors.failing_row_count)
    texts.push_back(fmt::format("and {} more", errors.failing_row_count - listed));
  finding.message += fmt::format("\nin {} of the {} of {}, counted from 0: {}", errors.failing_row_count,
                                 count_of(data_set.row_count, "row"), name_of(data_set), join(texts, ", "));
}

}  // namespace oipcheck::harness
