// That an answer does not depend on the wire form.
#include "backends/tensor/element.h"
#include "conformance/probes/agreement.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

// An element's text, or nothing to leave that datatype's inputs alone.
using Values = std::optional<std::string> (*)(DataType, std::size_t position);

std::optional<std::string> fine_value(DataType datatype, std::size_t position) {
  if (is_float(datatype)) return fmt::format("{}", 1 / static_cast<double>(3 + 2 * (position % 5)));
  if (datatype == DataType::kBytes) return "déjà \"vu\" 😀";
  return std::nullopt;
}

// Wider integers may be indices, and a negative one can take a GPU model down.
std::optional<std::string> top_bit_value(DataType datatype, std::size_t position) {
  if (is_float(datatype)) return position % 2 == 0 ? "-0.25" : "0.5";
  if (datatype == DataType::kInt8) return position % 2 == 0 ? "-3" : "5";
  if (datatype == DataType::kUint8) return position % 2 == 0 ? "200" : "5";
  return std::nullopt;
}

void fill(Tensor& input, Values values) {
  if (!values(input.datatype, 0)) return;
  const std::size_t count = *element_count(input.shape);
  input.bytes.clear();
  for (std::size_t i = 0; i < count; ++i) {
    const std::string text = *values(input.datatype, i);
    if (!parse_element(input.datatype, text, input.bytes).ok())
      throw std::logic_error("no such value: " + text);
  }
}

// The reference is the first that works: one with little to convert, and never a mere extension.
constexpr std::array kByTrust{Wire::kGrpcRaw, Wire::kGrpcTyped, Wire::kRestJson, Wire::kRestBinary};

ProbeContext::Script forms_agree(Values values) {
  return [values](ProbeContext& probe) {
    InferRequest request = probe.plain();
    if (probe.model().echo) probe.does_not_apply("an echo's forms are each compared with its inputs");
    const Wire reference =
        *std::ranges::find_if(kByTrust, [&](Wire wire) { return probe.model().works(wire); });
    if (reference == probe.wire()) probe.does_not_apply("the other forms are compared with this one");
    if (values != nullptr) {
      for (Tensor& input : request.inputs) fill(input, values);
      if (request == probe.plain()) probe.does_not_apply("the model takes no input of this datatype");
    }
    const std::string optional_part = values != nullptr ? "other values" : "";
    expect_agreement(
        probe, probe.rule(),
        {.request = request, .wire = reference, .optional_part = optional_part, .if_refused = "infer.ok"},
        {.request = request, .optional_part = optional_part, .if_refused = "infer.ok"},
        fmt::format("{} gives another answer than {}", name_of(probe.wire()), name_of(reference)));
  };
}

}  // namespace

void add_consistency_probes(Probes& probes) {
  const std::vector<Wire> others(kByTrust.rbegin(), kByTrust.rend() - 1);
  probes.insert(probes.end(), {{"forms.agree", "plain", others, forms_agree(nullptr)},
                               {"forms.agree", "fine-values", others, forms_agree(fine_value)},
                               {"forms.agree", "signs", others, forms_agree(top_bit_value)}});
}

}  // namespace oipcheck::conformance
