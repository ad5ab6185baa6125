#include "conformance/probes/compare_echo.h"

#include "conformance/checks/compare_tensors.h"

namespace oipcheck::conformance {
namespace {

template <typename Item>
std::ptrdiff_t position_in(const std::vector<Item>& items, std::string_view name) {
  const Item* item = find_named(items, name);
  return item == nullptr ? -1 : item - items.data();
}

// For each input, its output or null.
std::vector<const Tensor*> pair_up(const InferRequest& request, const InferResponse& response,
                                   const ModelMetadata& metadata, bool any_order) {
  std::vector<const Tensor*> partners(request.inputs.size());
  const auto pair_where = [&](const auto& belong_together) {
    for (std::size_t i = 0; i < partners.size(); ++i) {
      for (const Tensor& output : response.outputs) {
        if (partners[i] == nullptr && std::ranges::count(partners, &output) == 0 &&
            belong_together(request.inputs[i], output))
          partners[i] = &output;
      }
    }
  };
  pair_where([](const Tensor& input, const Tensor& output) { return input.name == output.name; });
  pair_where([&](const Tensor& input, const Tensor& output) {
    const std::ptrdiff_t position = position_in(metadata.inputs, input.name);
    // Some servers list tensors in no particular order, which shows if the datatypes differ.
    return !any_order && position >= 0 && position == position_in(metadata.outputs, output.name) &&
           metadata.inputs[position].datatype == metadata.outputs[position].datatype;
  });
  pair_where([](const Tensor& input, const Tensor& output) {
    return input.datatype == output.datatype && input.bytes == output.bytes;
  });
  pair_where([](const Tensor& input, const Tensor& output) { return input.datatype == output.datatype; });
  pair_where([](const Tensor& /*input*/, const Tensor& /*output*/) { return true; });
  return partners;
}

}  // namespace

std::optional<Finding> compare_echo(const InferRequest& request, const InferResponse& response,
                                    const ModelMetadata& metadata, EchoLeeway leeway) {
  const std::vector<const Tensor*> partners = pair_up(request, response, metadata, leeway.any_order);
  for (std::size_t i = 0; i < partners.size(); ++i) {
    fixtures::ExpectedTensor expected{.tensor = request.inputs[i]};
    Tensor& input = expected.tensor;
    if (partners[i] == nullptr) {
      if (!request.outputs.empty()) continue;
      return Finding{.message = fmt::format("input {} did not come back", cite(input.name))};
    }
    // The protocol is silent on scalars and empty tensors, and servers give them other ranks.
    const bool shape_is_free = leeway.any_shape || input.shape.empty() || input.bytes.empty();
    if (shape_is_free && *element_count(input.shape) == *element_count(partners[i]->shape))
      input.shape = partners[i]->shape;
    if (auto difference = compare_tensor(expected, *partners[i])) return difference;
  }
  return std::nullopt;
}

std::optional<std::vector<Tensor>> expected_echo(const InferRequest& request, const InferResponse& response,
                                                 const ModelMetadata& metadata, EchoLeeway leeway) {
  const std::vector<const Tensor*> partners = pair_up(request, response, metadata, leeway.any_order);
  if (leeway.any_shape || response.outputs.size() != partners.size()) return std::nullopt;
  std::vector<Tensor> outputs = request.inputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape.empty() || outputs[i].bytes.empty()) return std::nullopt;
    outputs[i].name = partners[i]->name;
  }
  return outputs;
}

}  // namespace oipcheck::conformance
