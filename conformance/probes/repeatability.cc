#include "conformance/probes/repeatability.h"

#include <cmath>

#include "backends/tensor/floats.h"
#include "conformance/checks/compare_tensors.h"

namespace oipcheck::conformance {
namespace {

std::optional<Finding> compare_output(const Tensor* expected, const Tensor* actual) {
  if (expected == nullptr && actual == nullptr) return std::nullopt;
  if (expected == nullptr || actual == nullptr)
    return Finding{.message = fmt::format("output {} came only one way",
                                          cite((expected == nullptr ? actual : expected)->name))};
  if (expected->bytes == actual->bytes) return compare_tensor({.tensor = *expected}, *actual);
  const std::optional<fixtures::Tolerance> tolerance = tolerance_of_replicas(expected->datatype);
  if (!compare_tensor({{}, with_one_nan(*expected), tolerance}, with_one_nan(*actual))) return std::nullopt;
  return compare_tensor({.tensor = *expected}, *actual);
}

}  // namespace

Tensor with_one_nan(Tensor tensor) {
  const std::size_t width = element_size(tensor.datatype);
  for (std::size_t at = 0; is_float(tensor.datatype) && at < tensor.bytes.size(); at += width) {
    if (!std::isfinite(load_float(tensor.datatype, std::string_view(tensor.bytes).substr(at, width))))
      tensor.bytes.replace(at, width, width, '\xff');
  }
  return tensor;
}

std::optional<Finding> compare_named(const transport::Reply& expected, const transport::Reply& actual,
                                     const std::string& name) {
  return compare_output(find_named(expected.response->outputs, name),
                        find_named(actual.response->outputs, name));
}

NameSet output_names_of(const transport::Reply& reply) {
  NameSet names;
  for (const Tensor& output : reply.response->outputs) names.insert(output.name);
  return names;
}

NameSet outputs_that_repeat(NameSet names, const std::function<Repeat(unsigned turn)>& ask_again,
                            unsigned repeats) {
  for (unsigned turn = 0; turn < repeats && !names.empty(); ++turn) {
    const Repeat repeat = ask_again(turn);
    std::erase_if(names, [&](const std::string& name) {
      return compare_named(repeat.first, repeat.again, name).has_value();
    });
  }
  return names;
}

NameSet outputs_that_repeat(NameSet names, ProbeContext& probe, const InferRequest& request,
                            const transport::Reply& answer) {
  return outputs_that_repeat(std::move(names), [&](unsigned /*turn*/) {
    return Repeat{answer, probe.accept({.request = request, .if_refused = "infer.ok"})};
  });
}

}  // namespace oipcheck::conformance
