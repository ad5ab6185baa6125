#include "harness/compare/judge_rows.h"

#include "backends/tensor/text.h"
#include "fixtures/format/snapshots.h"

namespace oipcheck::harness {
namespace {

// Returns nothing if any shape will do.
std::optional<Shape> shape_of_a_part(const fixtures::ExpectedTensor& whole, std::int64_t all_rows,
                                     std::int64_t rows) {
  const bool has_a_shape = !whole.any_contents && !whole.any_shape && !whole.loose;
  // A flat list may have been joined from replies of any shapes.
  const bool is_flat = whole.tensor.shape.size() == 1;
  std::optional<Shape> shape = has_a_shape && !is_flat ? whole.tensor.shape : whole.shape_pattern;
  if (!shape || shape->empty()) return std::nullopt;
  if (shape->front() == kAnySize) return shape;
  // A reference or a snapshot may have an output that does not go by rows.
  if (shape->front() != all_rows) return std::nullopt;
  shape->front() = rows;
  return shape;
}

// Some servers give all the rows as one flat list.
bool goes_by_rows(const Shape& shape, std::int64_t rows) {
  if (shape.size() == 1) return shape.front() > 0 && shape.front() % rows == 0;
  return !shape.empty() && shape.front() == rows;
}

bool is_listed(const fixtures::ExpectedReply& expected, const std::string& name) {
  const auto has_the_name = [&](const fixtures::ExpectedTensor& any) { return any.tensor.name == name; };
  return expected.outputs && std::ranges::any_of(*expected.outputs, has_the_name);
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

conformance::Findings check_row_counts(const fixtures::Exchange& whole, fixtures::RowRange rows,
                                       std::span<const Tensor> outputs) {
  std::vector<Tensor> declared;
  for (const Tensor& output : outputs) declared.push_back({output.name, output.datatype, output.shape});
  if (whole.snapshot) {
    declared = fixtures::outputs_to_record(whole, std::move(declared));
  } else {
    std::erase_if(declared, [&](const Tensor& output) { return !is_listed(whole.expect, output.name); });
  }
  conformance::Findings findings;
  for (const Tensor& output : declared) {
    if (goes_by_rows(output.shape, rows.count)) continue;
    findings.push_back(conformance::finding_of(
        conformance::Symptom::kDeclaration, whole.expect.at,
        fmt::format("output {} has the shape {}, but the request had {}; if it does not go by rows, put it "
                    "in 'ignore_outputs'",
                    cite(output.name), format_shape(output.shape), count_of(rows.count, "row"))));
  }
  return findings;
}

fixtures::ExpectedReply expectation_for_all_rows(fixtures::ExpectedReply expected,
                                                 std::span<const Tensor> joined) {
  for (fixtures::ExpectedReply& alternative : expected.any_of)
    alternative = expectation_for_all_rows(std::move(alternative), joined);
  if (!expected.outputs) return expected;
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    // Each part has had the pattern, but parts of several widths are joined into another shape.
    output.shape_pattern.reset();
    const Tensor* actual = find_named(joined, output.tensor.name);
    if (actual == nullptr || actual->shape.size() != 1) continue;
    // The only axis runs over the data set, and one wrong row would be lost in the cosine of all.
    if (!output.tolerance && is_float(actual->datatype)) output.tolerance = expected.tolerance;
    if (!output.tolerance) continue;
    output.tolerance->cosine.reset();
    output.tolerance->top_k.reset();
  }
  return expected;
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
