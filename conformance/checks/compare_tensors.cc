#include "conformance/checks/compare_tensors.h"

#include <cmath>
#include <set>

#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"

namespace oipcheck::conformance {
namespace {

constexpr std::size_t kMaxElementsShown = 8;
constexpr std::size_t kMaxNameBytes = 80;

// The count of representable values from one float to the other. Both zeros are one value.
std::uint64_t ulp_distance(std::string_view first, std::string_view second) {
  const std::uint64_t sign = std::uint64_t{1} << (first.size() * 8 - 1);
  const auto rank = [sign](std::string_view element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element.data(), element.size());
    return (bits & sign) != 0 ? sign - (bits ^ sign) : sign + bits;
  };
  return std::max(rank(first), rank(second)) - std::min(rank(first), rank(second));
}

bool within(const fixtures::Tolerance& tolerance, DataType datatype, std::string_view expected,
            std::string_view actual) {
  const auto allowed = [&](long double value) { return tolerance.abs + tolerance.rel * std::fabs(value); };
  if (is_integer(datatype)) {
    return visit_integer(datatype, [&]<typename T>(T) {
      const T low = std::min(load<T>(expected), load<T>(actual));
      const T high = std::max(load<T>(expected), load<T>(actual));
      // Unsigned, so that the difference is exact across the whole range.
      return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) <= allowed(load<T>(expected));
    });
  }
  const long double wanted = load_float(datatype, expected);
  const long double got = load_float(datatype, actual);
  if (!std::isfinite(wanted) || !std::isfinite(got)) return std::isnan(wanted) && std::isnan(got);
  return std::fabs(got - wanted) <= allowed(wanted) || ulp_distance(expected, actual) <= tolerance.ulp;
}

ElementDifference difference_of(const Tensor& tensor, std::size_t position, std::string_view expected,
                                std::string_view actual) {
  ElementDifference difference{format_shape(coordinates_of(position, tensor.shape)),
                               describe_element(tensor.datatype, expected),
                               describe_element(tensor.datatype, actual)};
  // A long element is shown only in part.
  if (tensor.datatype == DataType::kBytes)
    difference.actual +=
        fmt::format(", from byte {}", std::ranges::mismatch(expected, actual).in1 - expected.begin());
  return difference;
}

}  // namespace

std::optional<Finding> compare_tensor(const fixtures::ExpectedTensor& expected, const Tensor& actual) {
  const Tensor& wanted = expected.tensor;
  if (wanted.datatype == actual.datatype && wanted.shape == actual.shape && wanted.bytes == actual.bytes)
    return std::nullopt;
  const std::string name = excerpt(wanted.name, kMaxNameBytes);
  if (expected.any_contents) {
    if (wanted.datatype == actual.datatype) return std::nullopt;
    return finding_of(
        Symptom::kDeclaration, expected.at,
        fmt::format("{}  expected {}  got {}", name, name_of(wanted.datatype), name_of(actual.datatype)),
        name_of(wanted.datatype));
  }
  const std::string signature = fmt::format("{} {}", name_of(wanted.datatype), format_shape(wanted.shape));
  if (wanted.datatype != actual.datatype || wanted.shape != actual.shape) {
    return finding_of(Symptom::kDeclaration, expected.at,
                      fmt::format("{}  expected {}  got {} {}", name, signature, name_of(actual.datatype),
                                  format_shape(actual.shape)),
                      name_of(wanted.datatype));
  }

  Finding finding = finding_of(Symptom::kElements, expected.at, "", name_of(wanted.datatype));
  std::string lines;
  std::size_t count = 0;
  std::size_t differing = 0;
  for (ElementCursor left(wanted), right(actual); !left.done(); ++count) {
    const std::string_view want = left.next();
    const std::string_view got = right.next();
    if (want == got || (expected.tolerance && within(*expected.tolerance, wanted.datatype, want, got)))
      continue;
    if (++differing > kMaxElementsShown) continue;
    const auto& [index, want_text, got_text] =
        finding.differences.emplace_back(difference_of(wanted, count, want, got));
    lines += fmt::format("\n{:{}}  {}  expected {}  got {}", "", name.size(), index, want_text, got_text);
  }
  if (differing == 0) return std::nullopt;
  if (differing > kMaxElementsShown)
    lines += fmt::format("\n{:{}}  and {} more", "", name.size(), differing - kMaxElementsShown);
  finding.message = fmt::format("{}  {}: {} of {} {}{}{}", name, signature, differing,
                                count_of(count, "element"), differing == 1 ? "differs" : "differ",
                                expected.tolerance ? " beyond the tolerance" : "", lines);
  return finding;
}

Findings compare_tensors(std::span<const fixtures::ExpectedTensor> expected, std::span<const Tensor> actual,
                         std::string_view role, fixtures::Position at) {
  Findings findings;
  std::set<std::string_view> listed;
  for (const fixtures::ExpectedTensor& wanted : expected) {
    listed.insert(wanted.tensor.name);
    const Tensor* got = find_named(actual, wanted.tensor.name);
    if (got == nullptr) {
      findings.push_back(finding_of(Symptom::kMissingTensor, wanted.at,
                                    fmt::format("{} {} is missing", role, cite(wanted.tensor.name))));
    } else if (auto difference = compare_tensor(wanted, *got)) {
      findings.push_back(*std::move(difference));
    } else {
      for (const auto& [name, value] : wanted.tensor.parameters) {
        const auto found = got->parameters.find(name);
        if (found != got->parameters.end() && found->second == value) continue;
        findings.push_back(
            {wanted.at, fmt::format("parameter {} of {} {}: expected {}, got {}", cite(name), role,
                                    cite(got->name), describe(value),
                                    found == got->parameters.end() ? "none" : describe(found->second))});
      }
    }
  }
  std::set<std::string_view> seen;
  for (const Tensor& got : actual) {
    if (!seen.insert(got.name).second) {
      findings.push_back({at, fmt::format("{} {} came more than once", role, cite(got.name))});
    } else if (!listed.contains(got.name)) {
      findings.push_back({at, fmt::format("{} {} ({} {}) was not expected", role, cite(got.name),
                                          name_of(got.datatype), format_shape(got.shape))});
    }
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
    output.tolerance = {largest * share / 10, share};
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
