#include "harness/targets/needs.h"

#include <cmath>

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Level = Carriage::Level;

std::optional<std::string> beyond_json(const Tensor& tensor) {
  if (tensor.datatype == DataType::kBf16) return "BF16";
  const bool text = tensor.datatype == DataType::kBytes;
  if (!text && !is_float(tensor.datatype)) return std::nullopt;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::string_view element = cursor.next();
    if (text && !is_utf8(element)) return "BYTES that are not UTF-8";
    if (!text && !std::isfinite(load_float(tensor.datatype, element))) return "NaN or infinity";
  }
  return std::nullopt;
}

Carriage carriage_of(const Tensor& tensor, Wire wire) {
  if (wire == Wire::kDirect) return {};
  const std::string datatype(name_of(tensor.datatype));
  if (wire == Wire::kGrpcTyped && !has_typed_field(tensor.datatype)) return {Level::kImpossible, datatype};
  if (wire == Wire::kRestJson) {
    if (auto what = beyond_json(tensor)) return {Level::kImpossible, *std::move(what)};
    if (tensor.datatype == DataType::kFp16) return {Level::kOptional, datatype};
  }
  if (tensor.datatype == DataType::kBf16) return {Level::kOptional, datatype};
  if (tensor.shape.empty()) return {Level::kOptional, "a scalar"};
  if (tensor.bytes.empty()) return {Level::kOptional, "a zero-size shape"};
  return {};
}

void keep_worse(Carriage& worst, Carriage other) {
  if (other.level > worst.level) worst = std::move(other);
}

void add_expected(const ExpectedReply& expected, Wire wire, Carriage& worst) {
  for (const ExpectedReply& alternative : expected.any_of) add_expected(alternative, wire, worst);
  if (!expected.outputs) return;
  for (const ExpectedTensor& output : *expected.outputs) keep_worse(worst, carriage_of(output.tensor, wire));
}

}  // namespace

Carriage carriage_of(const Exchange& exchange, Wire wire) {
  Carriage worst;
  if (const auto* request = std::get_if<InferRequest>(&exchange.request)) {
    for (const Tensor& input : request->inputs) keep_worse(worst, carriage_of(input, wire));
    add_expected(exchange.expect, wire, worst);
  }
  return worst;
}

Carriage carriage_of(const Case& scenario, Wire wire) {
  Carriage worst;
  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) keep_worse(worst, carriage_of(exchange, wire));
  }
  return worst;
}

std::optional<std::string> mock_control_needed(const Case& scenario) {
  if (scenario.mock_only) return "own habits (mock_only)";
  const bool placed_model = std::ranges::any_of(
      scenario.models, [](const ModelSpec& model) { return model.memory != ModelMemory(); });
  if (scenario.pinned_pool_bytes || placed_model) return "memory placement";
  for (const Step& step : scenario.steps) {
    if (step.advance) return "clock";
    if (!step.faults.empty()) return "faults";
    if (std::ranges::any_of(step.exchanges,
                            [](const Exchange& exchange) { return exchange.memory.has_value(); }))
      return "memory placement";
  }
  return std::nullopt;
}

int gpus_needed(const Case& scenario) {
  int needed = 0;
  const auto add = [&](Location location) {
    needed = std::max(needed, location.on_gpu() ? location.gpu + 1 : 0);
  };
  const auto add_parts = [&](const InputParts& parts) {
    for (const InputPart& part : parts) add(part.location);
  };
  const auto add_all = [](const auto& placed, const auto& add_one) {
    add_one(placed.otherwise);
    for (const auto& [name, place] : placed.by_name) add_one(place);
  };
  for (const ModelSpec& model : scenario.models) {
    for (const Location location : {model.memory.inputs, model.memory.outputs, model.memory.state})
      add(location);
  }
  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) {
      if (!exchange.memory) continue;
      add_all(exchange.memory->inputs, add_parts);
      add_all(exchange.memory->outputs, add);
    }
  }
  return needed;
}

}  // namespace oipcheck
