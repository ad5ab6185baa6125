#include "conformance/probes/agreement.h"

#include <bit>
#include <cmath>
#include <set>

#include "backends/tensor/floats.h"
#include "conformance/checks/compare_tensors.h"
#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

Tensor with_one_nan(Tensor tensor) {
  const std::size_t width = element_size(tensor.datatype);
  for (std::size_t at = 0; is_float(tensor.datatype) && at < tensor.bytes.size(); at += width) {
    if (!std::isfinite(load_float(tensor.datatype, std::string_view(tensor.bytes).substr(at, width))))
      tensor.bytes.replace(at, width, width, '\xff');
  }
  return tensor;
}

std::optional<Finding> compare_output(const Tensor* expected, const Tensor* actual) {
  if (expected == nullptr && actual == nullptr) return std::nullopt;
  if (expected == nullptr || actual == nullptr)
    return Finding{.message = fmt::format("output {} came only one way",
                                          cite((expected == nullptr ? actual : expected)->name))};
  if (expected->bytes == actual->bytes) return compare_tensor({.tensor = *expected}, *actual);
  const std::optional<Tolerance> tolerance = tolerance_of_replicas(expected->datatype);
  if (!compare_tensor({{}, with_one_nan(*expected), tolerance}, with_one_nan(*actual))) return std::nullopt;
  return compare_tensor({.tensor = *expected}, *actual);
}

}  // namespace

std::optional<Finding> compare_named(const Reply& expected, const Reply& actual, const std::string& name) {
  return compare_output(find_named(expected.response->outputs, name),
                        find_named(actual.response->outputs, name));
}

void expect_agreement(Trial& trial, RuleId rule, Attempt reference, Attempt other,
                      std::string_view difference) {
  const std::array attempts{&reference, &other};
  const std::array first{trial.accept(reference), trial.accept(other)};
  std::set<std::string> names;
  for (const Reply& reply : first) {
    for (const Tensor& output : reply.response->outputs) names.insert(output.name);
  }
  if (const auto& wanted = other.request.outputs; !wanted.empty())
    std::erase_if(names, [&](const std::string& name) { return find_named(wanted, name) == nullptr; });
  std::set<std::string> differing = names;
  std::erase_if(differing, [&](const std::string& name) { return !compare_named(first[0], first[1], name); });
  if (names.empty()) trial.does_not_apply("the model has no outputs");
  const bool some_agree = differing.size() < names.size();

  for (unsigned repeat = 0; repeat < kRepeats && !differing.empty(); ++repeat) {
    // An order with no period, for models that take turns; and a new id, for caches.
    const unsigned side = std::popcount(repeat + 2) % 2;
    attempts.at(side)->request.id = fmt::format("repeat-{}", repeat);
    const Reply again = trial.accept(*attempts.at(side));
    std::erase_if(differing, [&](const std::string& name) {
      return compare_named(first.at(side), again, name).has_value();
    });
  }
  if (differing.empty() && !some_agree) trial.skip("the model is not deterministic");
  trial.applied(rule);
  if (differing.empty()) return;
  Finding finding = *compare_named(first[0], first[1], *differing.begin());
  finding.message = fmt::format("{}: {}", difference, finding.message);
  trial.fail(rule, std::move(finding), first[1]);
}

}  // namespace oipcheck
