#include "backends/runtimes/onnx_graph.h"

#include <algorithm>
#include <array>
#include <functional>

namespace oipcheck::backends {
namespace {

using google::protobuf::Message;
using Onnx = files::OnnxModel;

// These are from onnx 1.24, and conformance/clients/runtimes_test.py holds them against that package. Gemm
// and GatherND only take more kinds of input in this opset. The library refuses those, as it does the new
// operators.
constexpr std::int64_t kNewestOpset = 29;
constexpr auto kRedefinedOperators =
    std::to_array<std::string_view>({"CausalConvWithState", "HammingWindow", "LinearAttention",
                                     "MeanVarianceNormalization", "ScatterElements", "ScatterND"});

void visit_parts(const Message& message, const std::function<void(const Message&)>& visit) {
  visit(message);
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const google::protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      visit_parts(reflection.GetMessage(message, field), visit);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i)
      visit_parts(reflection.GetRepeatedMessage(message, field, i), visit);
  }
}

// Returns whether there was one to lower.
bool lower_newest_opset(google::protobuf::RepeatedPtrField<Onnx::Opset>& opsets) {
  bool lowered = false;
  for (Onnx::Opset& opset : opsets) {
    const bool is_standard = opset.domain().empty() || opset.domain() == "ai.onnx";
    if (!is_standard || opset.version() != kNewestOpset) continue;
    opset.set_version(kNewestOpset - 1);
    lowered = true;
  }
  return lowered;
}

}  // namespace

std::set<std::string> weight_files_of(const Onnx& model) {
  std::set<std::string> names;
  visit_parts(model, [&](const Message& part) {
    const auto* entry = dynamic_cast<const Onnx::ExternalData*>(&part);
    if (entry != nullptr && entry->key() == "location") names.insert(entry->value());
  });
  return names;
}

std::optional<std::string> with_previous_opset(Onnx model) {
  bool means_the_same = true;
  visit_parts(model, [&](const Message& part) {
    const auto* node = dynamic_cast<const Onnx::Node*>(&part);
    if (node != nullptr && std::ranges::count(kRedefinedOperators, node->op_type()) > 0)
      means_the_same = false;
  });
  if (!means_the_same || !lower_newest_opset(*model.mutable_opset_import())) return std::nullopt;
  for (Onnx::Function& function : *model.mutable_functions())
    lower_newest_opset(*function.mutable_opset_import());
  return model.SerializeAsString();
}

}  // namespace oipcheck::backends
