#include "conformance/checks/compare_tensors.h"

#include <cmath>
#include <set>

#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"
#include "conformance/checks/compare_values.h"
#include "fixtures/format/reader.h"

namespace oipcheck::conformance {
namespace {

bool has_the_datatype(const fixtures::ExpectedTensor& expected, DataType actual) {
  const DataType wanted = expected.tensor.datatype;
  return expected.any_datatype || wanted == actual ||
         (expected.loose && is_float(wanted) && is_float(actual));
}

bool fits_the_pattern(const fixtures::ExpectedTensor& expected, const Shape& actual) {
  const Shape& pattern = *expected.shape_pattern;
  if (matches(pattern, actual)) return true;
  if (!expected.loose) return false;
  if (actual.size() == 1) return pattern.size() == 2 && pattern[1] == 1 && matches({pattern[0]}, actual);
  return actual.size() == 2 && actual[1] == 1 && matches(pattern, {actual[0]});
}

bool has_the_shape(const fixtures::ExpectedTensor& expected, const Shape& actual) {
  const Shape& wanted = expected.tensor.shape;
  if (expected.shape_pattern && !fits_the_pattern(expected, actual)) return false;
  if (expected.any_contents || wanted == actual) return true;
  if (expected.any_shape) return *element_count(wanted) == *element_count(actual);
  const auto is_a_column_of = [](const Shape& column, const Shape& vector) {
    return vector.size() == 1 && column == Shape{vector.front(), 1};
  };
  return expected.loose && (is_a_column_of(wanted, actual) || is_a_column_of(actual, wanted));
}

// The message has only those of the datatype and the shape that the expectation has.
Finding finding_on_declaration(const fixtures::ExpectedTensor& expected, const Tensor& actual) {
  const Tensor& tensor = expected.tensor;
  std::vector<std::string> wanted;
  std::vector<std::string> got{std::string(name_of(actual.datatype))};
  if (!expected.any_datatype) wanted.emplace_back(name_of(tensor.datatype));
  if (!expected.any_contents && !expected.any_shape) {
    wanted.push_back(format_shape(tensor.shape));
  } else if (expected.shape_pattern) {
    wanted.push_back(format_shape(*expected.shape_pattern));
  }
  if (expected.any_shape) wanted.push_back("with " + count_of(*element_count(tensor.shape), "element"));
  if (!expected.any_contents || expected.shape_pattern) got.push_back(format_shape(actual.shape));
  return finding_of(
      Symptom::kDeclaration, {},
      fmt::format("{}  expected {}  got {}", name_in_a_message(tensor), join(wanted, " "), join(got, " ")),
      name_of(tensor.datatype));
}

Result<Tensor> read_texts_as(const Tensor& texts, DataType datatype) {
  Tensor tensor{texts.name, datatype, texts.shape};
  for (ElementCursor cursor(texts); !cursor.done();)
    OIP_TRY(parse_element(datatype, fixtures::canonical_scalar(trim(cursor.next())), tensor.bytes));
  return tensor;
}

std::optional<Finding> compare_contents(const fixtures::ExpectedTensor& expected, const Tensor& actual,
                                        const std::optional<fixtures::Tolerance>& tolerance) {
  const bool is_a_flat_list = expected.any_shape && expected.tensor.shape.size() == 1;
  // Of [N] and [N,1], the second is the stricter, since its rows are compared element by element.
  const bool goes_by_the_actual = is_a_flat_list || actual.shape.size() > expected.tensor.shape.size();
  const Shape& shape = goes_by_the_actual ? actual.shape : expected.tensor.shape;
  if (!expected.any_datatype || actual.datatype == DataType::kBytes)
    return compare_values(expected.tensor, actual, shape, tolerance);
  const Result<Tensor> typed = read_texts_as(expected.tensor, actual.datatype);
  if (typed.ok()) return compare_values(*typed, actual, shape, tolerance);
  return finding_of(
      Symptom::kDeclaration, {},
      fmt::format("{}  got {}, which does not suit the expected values: {}", name_in_a_message(actual),
                  name_of(actual.datatype), typed.status().message()));
}

// A limit that is known to be broken must not hide other values, so there may be a finding on each.
Findings find_differences(const fixtures::ExpectedTensor& expected, const Tensor& actual,
                          const std::optional<fixtures::Tolerance>& tolerance) {
  Findings findings;
  const auto add = [&](std::optional<Finding> finding) {
    if (!finding) return;
    finding->at = expected.at;
    findings.push_back(*std::move(finding));
  };
  if (!has_the_datatype(expected, actual.datatype) || !has_the_shape(expected, actual.shape)) {
    add(finding_on_declaration(expected, actual));
    return findings;
  }
  if (expected.limits_each_element()) add(check_each_element(expected, actual));
  if (!expected.any_contents) add(compare_contents(expected, actual, tolerance));
  return findings;
}

void compare_parameters(const fixtures::ExpectedTensor& wanted, const Tensor& got, std::string_view role,
                        Findings& findings) {
  for (const auto& [name, value] : wanted.tensor.parameters) {
    const auto found = got.parameters.find(name);
    if (found != got.parameters.end() && found->second == value) continue;
    findings.push_back(
        {wanted.at,
         fmt::format("parameter {} of {} {}: expected {}, got {}", cite(name), role, cite(got.name),
                     describe(value), found == got.parameters.end() ? "none" : describe(found->second))});
  }
}

// What applies to a set of tensors as a whole.
struct Terms {
  std::string_view role;
  fixtures::Position at;
  std::function<bool(const std::string& name)> is_ignored = [](const std::string& /*name*/) { return false; };
  // This gives the tolerance for a tensor that has none of its own.
  std::function<std::optional<fixtures::Tolerance>(const Tensor& actual)> tolerance_for =
      [](const Tensor& /*actual*/) { return std::nullopt; };
};

Findings compare_by_name(std::span<const fixtures::ExpectedTensor> expected, std::span<const Tensor> actual,
                         const Terms& terms) {
  Findings findings;
  std::set<std::string_view> listed;
  for (const fixtures::ExpectedTensor& wanted : expected) {
    listed.insert(wanted.tensor.name);
    const Tensor* got = find_named(actual, wanted.tensor.name);
    if (got == nullptr) {
      findings.push_back(finding_of(Symptom::kMissingTensor, wanted.at,
                                    fmt::format("{} {} is missing", terms.role, cite(wanted.tensor.name))));
      continue;
    }
    const Findings differences =
        find_differences(wanted, *got, wanted.tolerance ? wanted.tolerance : terms.tolerance_for(*got));
    append(findings, differences);
    if (differences.empty()) compare_parameters(wanted, *got, terms.role, findings);
  }
  std::set<std::string_view> seen;
  for (const Tensor& got : actual) {
    if (!seen.insert(got.name).second) {
      findings.push_back({terms.at, fmt::format("{} {} came more than once", terms.role, cite(got.name))});
    } else if (!listed.contains(got.name) && !terms.is_ignored(got.name)) {
      findings.push_back({terms.at, fmt::format("{} {} ({} {}) was not expected", terms.role, cite(got.name),
                                                name_of(got.datatype), format_shape(got.shape))});
    }
  }
  return findings;
}

}  // namespace

std::optional<Finding> compare_tensor(const fixtures::ExpectedTensor& expected, const Tensor& actual) {
  Findings findings = find_differences(expected, actual, expected.tolerance);
  if (findings.empty()) return std::nullopt;
  return std::move(findings.front());
}

Findings compare_tensors(std::span<const fixtures::ExpectedTensor> expected, std::span<const Tensor> actual,
                         std::string_view role, fixtures::Position at) {
  return compare_by_name(expected, actual, {role, at});
}

Findings compare_outputs(const fixtures::ExpectedReply& expected, std::span<const Tensor> actual,
                         std::span<const std::string> classified) {
  const auto is_ignored = [&](const std::string& name) {
    return expected.ignores_other_outputs || std::ranges::count(expected.ignored_outputs, name) > 0;
  };
  const auto tolerance_for = [&](const Tensor& output) {
    const bool takes_it = is_float(output.datatype) || std::ranges::count(classified, output.name) > 0;
    return takes_it ? expected.tolerance : std::nullopt;
  };
  Findings findings =
      compare_by_name(*expected.outputs, actual, {"output", expected.at, is_ignored, tolerance_for});
  for (Finding& finding : findings) {
    if (!finding.errors) continue;
    // The lines below the headline are all indented alike.
    const std::size_t margin = finding.message.find('\n');
    const std::string new_line = finding.message.substr(margin, finding.message.find('[', margin) - margin);
    for (const std::string& line : describe_errors(*finding.errors)) finding.message += new_line + line;
  }
  return findings;
}

fixtures::ExpectedReply expecting_within_batch_tolerance(std::span<const Tensor> outputs) {
  fixtures::ExpectedReply expected = fixtures::expecting(outputs);
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    const Tensor& tensor = output.tensor;
    if (!is_float(tensor.datatype)) continue;
    double largest = 0;
    for (ElementCursor cursor(tensor); !cursor.done();) {
      if (const double value = load_float(tensor.datatype, cursor.next()); std::isfinite(value))
        largest = std::max(largest, std::fabs(value));
    }
    const double share = element_size(tensor.datatype) == 2 ? 1e-2 : 1e-3;
    output.tolerance = {.abs = largest * share / 10, .rel = share};
  }
  return expected;
}

void allow_columns(fixtures::ExpectedReply& expected) {
  fixtures::ExpectedReply columns = expected;
  bool any = false;
  for (fixtures::ExpectedTensor& output :
       columns.outputs ? *columns.outputs : std::span<fixtures::ExpectedTensor>()) {
    if (output.tensor.shape.size() != 1) continue;
    output.tensor.shape.push_back(1);
    any = true;
  }
  if (any) expected = {.at = expected.at, .any_of = {expected, columns}};
}

}  // namespace oipcheck::conformance
