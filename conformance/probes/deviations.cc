#include "conformance/probes/deviations.h"

#include <cmath>

#include "backends/tensor/floats.h"
#include "conformance/checks/compare_tensors.h"
#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

constexpr double kBatchShare = 0.02;

fixtures::Tolerance rounding_tolerance(const Tensor& expected) {
  return *expecting_within_batch_tolerance({&expected, 1}).outputs->front().tolerance;
}

double largest_magnitude(const Tensor& tensor) {
  double largest = 0;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const double value = load_float(tensor.datatype, cursor.next());
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
  }
  return largest;
}

bool are_alike(const Tensor& expected, const Tensor& actual, Closeness closeness) {
  if (expected.datatype != actual.datatype || expected.shape != actual.shape) return false;
  if (expected.bytes == actual.bytes) return true;
  if (!is_float(expected.datatype)) return false;
  fixtures::Tolerance tolerance = *tolerance_of_replicas(expected.datatype);
  if (closeness != Closeness::kLastBits) tolerance = rounding_tolerance(expected);
  if (closeness == Closeness::kBatch) tolerance.abs = kBatchShare * largest_magnitude(expected);
  return !compare_tensor({{}, with_one_nan(expected), tolerance}, with_one_nan(actual));
}

// The rows of one output in all of the answers.
class RowOwners {
 public:
  RowOwners(const Answers& answers, const std::string& name) {
    for (const Answer& answer : answers) {
      const Tensor* output = find_named(answer.outputs, name);
      if (output == nullptr) continue;
      for (Tensor& row : few_rows_of(*output)) rows_.push_back({&answer, std::move(row)});
    }
  }

  // The answer from which `actual` has a row in the place of one of `own`. Null if there is none.
  const Answer* source_of(const Tensor& own, const Tensor& actual) const {
    const std::vector<Tensor> own_rows = few_rows_of(own);
    const std::vector<Tensor> actual_rows = few_rows_of(actual);
    for (std::size_t i = 0; i < std::min(own_rows.size(), actual_rows.size()); ++i) {
      if (are_alike(own_rows[i], actual_rows[i], Closeness::kRounding)) continue;
      for (const Row& row : rows_) {
        if (are_alike(row.tensor, actual_rows[i], Closeness::kRounding)) return row.owner;
      }
    }
    return nullptr;
  }

  // Whether there are many rows, and no two are alike. A label that is drawn at random has too few values.
  bool all_differ() const {
    constexpr std::size_t kLeastRows = 7;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) {
        if (are_alike(rows_[i].tensor, rows_[j].tensor, Closeness::kRounding)) return false;
      }
    }
    return rows_.size() >= kLeastRows;
  }

 private:
  struct Row {
    const Answer* owner;
    Tensor tensor;
  };

  // Rows are compared in pairs, so a tensor with many counts as one.
  static std::vector<Tensor> few_rows_of(const Tensor& tensor) {
    constexpr std::int64_t kMaxRows = 64;
    if (!tensor.shape.empty() && tensor.shape[0] > kMaxRows) return {tensor};
    return rows_of(tensor);
  }

  std::vector<Row> rows_;
};

// A model whose floats move with the batch may also cross from one class to the next.
bool has_floats_that_move(const Answer& expected, const Answer& actual) {
  return std::ranges::any_of(expected.outputs, [&](const Tensor& output) {
    const Tensor* other = find_named(actual.outputs, output.name);
    return other != nullptr && !are_alike(output, *other, Closeness::kRounding) &&
           are_alike(output, *other, Closeness::kBatch);
  });
}

Deviation deviation_of(const Answer& actual, Finding finding) {
  if (!actual.owner.empty()) finding.message = fmt::format("{}: {}", actual.owner, finding.message);
  return {std::move(finding), actual.reply};
}

std::optional<Deviation> compare_output(const Answers& all, const Answer& expected, const Tensor& own,
                                        const Answer& actual, Closeness closeness) {
  const Tensor* got = find_named(actual.outputs, own.name);
  if (got == nullptr)
    return deviation_of(actual, {.message = fmt::format("output {} is missing", cite(own.name))});
  if (are_alike(own, *got, std::min(closeness, Closeness::kRounding))) return std::nullopt;
  Finding difference = *compare_tensor({.tensor = own}, *got);
  if (closeness != Closeness::kBatch) return deviation_of(actual, std::move(difference));

  const RowOwners owners(all, own.name);
  const Answer* source = owners.source_of(own, *got);
  if (source != nullptr && owners.all_differ()) {
    const std::string what = source == &expected ? "its own rows in other places"
                                                 : fmt::format("the outputs of {}", source->owner);
    difference.message = fmt::format("{} got {}: {}", actual.owner, what, difference.message);
    return Deviation{std::move(difference), actual.reply, true};
  }
  const bool is_explained = is_float(own.datatype)
                                ? source == nullptr && are_alike(own, *got, Closeness::kBatch)
                                : own.shape == got->shape && has_floats_that_move(expected, actual);
  if (is_explained) return std::nullopt;
  return deviation_of(actual, std::move(difference));
}

std::string describe_failure(const transport::Reply& reply) {
  if (!reply.succeeded()) return "expected success, got " + describe(reply);
  return "the reply cannot be read: " + printable(reply.response.status().message());
}

}  // namespace

Comparison compare_answers(const Answers& expected, const Answers& actual, Closeness closeness) {
  Comparison comparison;
  std::map<std::string, Deviation>& deviations = comparison.deviations;
  std::map<std::string, Deviation> surplus;
  for (std::size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    const Answer& before = expected[i];
    const Answer& now = actual[i];
    if (!before.is_usable() || before.is_inconclusive || now.is_inconclusive) continue;
    comparison.compared.emplace(kWholeReply);
    comparison.positions.insert(i);
    if (!now.is_usable()) {
      deviations.emplace(kWholeReply, deviation_of(now, {.message = describe_failure(*now.reply)}));
      continue;
    }
    for (const Tensor& output : before.outputs) {
      comparison.compared.insert(output.name);
      if (deviations.contains(output.name)) continue;
      if (auto deviation = compare_output(expected, before, output, now, closeness))
        deviations.emplace(output.name, *std::move(deviation));
    }
    for (const Tensor& output : now.outputs) {
      if (find_named(before.outputs, output.name) != nullptr) continue;
      comparison.compared.insert(output.name);
      surplus.emplace(output.name,
                      deviation_of(now, {.message = fmt::format("output {} came too", cite(output.name))}));
    }
  }
  // An output that one caller has lost says more than that another has got it.
  deviations.merge(surplus);
  return comparison;
}

std::vector<Tensor> rows_of(const Tensor& tensor) {
  if (tensor.shape.empty()) return {tensor};
  Tensor row{tensor.name, tensor.datatype, tensor.shape, {}, tensor.parameters};
  row.shape[0] = 1;
  const std::size_t row_elements = *element_count(row.shape);
  std::vector<Tensor> rows;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::size_t start = cursor.offset();
    for (std::size_t i = 0; i < row_elements; ++i) cursor.next();
    rows.emplace_back(row).bytes = tensor.bytes.substr(start, cursor.offset() - start);
  }
  return rows;
}

}  // namespace oipcheck::conformance
