#include "backends/codecs/grpc_long_arrays.h"

#include "backends/tensor/messages.h"
#include "oip_core.pb.h"

namespace oipcheck {
namespace {

constexpr std::size_t kLongPackedBytes = 2048;
constexpr int kTensorsField = inference::ModelInferRequest::kInputsFieldNumber;
static_assert(kTensorsField == inference::ModelInferResponse::kOutputsFieldNumber);

// Protobuf never sees the tags and lengths that are cut out, so they must leave nothing for it to refuse.
bool is_in_shortest_form(const WireField& field) {
  return field.size_bytes == field_bytes(field.value.size());
}

bool holds_integers(const WireField& field) {
  using inference::InferTensorContents;
  return field.number == InferTensorContents::kIntContentsFieldNumber ||
         field.number == InferTensorContents::kInt64ContentsFieldNumber ||
         field.number == InferTensorContents::kUintContentsFieldNumber ||
         field.number == InferTensorContents::kUint64ContentsFieldNumber;
}

// If the tensor ends with contents that are one long array of integers, cuts them off and returns the array.
std::optional<WireField> take_long_array(std::string_view& tensor) {
  std::optional<WireField> contents;
  for (std::string_view unread = tensor; !unread.empty();) {
    contents = take_field(unread);
    if (!contents) return std::nullopt;
  }
  if (!contents || contents->number != inference::InferTensor::kContentsFieldNumber) return std::nullopt;
  std::string_view unread = contents->value;
  const std::optional<WireField> array = take_field(unread);
  if (!array || !unread.empty() || !holds_integers(*array) || array->value.size() < kLongPackedBytes)
    return std::nullopt;
  if (!is_in_shortest_form(*contents) || !is_in_shortest_form(*array)) return std::nullopt;
  tensor.remove_suffix(contents->size_bytes);
  return array;
}

}  // namespace

std::optional<AbridgedMessage> abridge_infer_message(std::string_view message) {
  if (message.size() < kLongPackedBytes || message.size() > kMaxMessageBytes) return std::nullopt;
  AbridgedMessage abridged;
  std::size_t copied = 0;
  int position = -1;
  for (std::string_view unread = message; !unread.empty();) {
    const std::size_t start = message.size() - unread.size();
    const std::optional<WireField> field = take_field(unread);
    if (!field) return std::nullopt;
    if (field->number != kTensorsField) continue;
    ++position;
    std::string_view tensor = field->value;
    const std::optional<WireField> array = take_long_array(tensor);
    if (!array || !is_in_shortest_form(*field)) continue;
    abridged.arrays[position] = *array;
    abridged.rest += message.substr(copied, start - copied);
    begin_field(kTensorsField, tensor.size(), abridged.rest);
    abridged.rest += tensor;
    copied = start + field->size_bytes;
  }
  if (abridged.arrays.empty()) return std::nullopt;
  abridged.rest += message.substr(copied);
  return abridged;
}

}  // namespace oipcheck
