#include "backends/codecs/proto_json.h"

#include <google/protobuf/util/json_util.h>

#include "backends/codecs/json_tree.h"
#include "backends/tensor/text.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

namespace pb = google::protobuf;

// Protobuf writes 64-bit integers as strings, where Triton writes numbers.
void unquote_integers(JsonTree& object, const pb::Descriptor& type);

void unquote_value(JsonTree& value, const pb::FieldDescriptor& field) {
  if (field.message_type() != nullptr) unquote_integers(value, *field.message_type());
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_INT64 ||
      field.cpp_type() == pb::FieldDescriptor::CPPTYPE_UINT64)
    value.kind = JsonValue::Kind::kNumber;
}

void unquote_integers(JsonTree& object, const pb::Descriptor& type) {
  for (JsonTree& member : object.items) {
    const pb::FieldDescriptor& field = *type.FindFieldByName(member.key);
    if (!field.is_repeated()) {
      unquote_value(member, field);
      continue;
    }
    for (JsonTree& item : member.items)
      unquote_value(item, field.is_map() ? *field.message_type()->map_value() : field);
  }
}

}  // namespace

std::unique_ptr<pb::Message> new_message(const std::string& type) {
  const pb::FileDescriptor& file = *inference::ModelConfigRequest::descriptor()->file();
  const pb::Descriptor* descriptor = file.pool()->FindMessageTypeByName(file.package() + "." + type);
  if (descriptor == nullptr) return nullptr;
  return std::unique_ptr<pb::Message>(
      pb::MessageFactory::generated_factory()->GetPrototype(descriptor)->New());
}

std::string to_json(const pb::Message& message, Defaults defaults) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = defaults == Defaults::kSpellOut;
  options.preserve_proto_field_names = true;
  std::string text;
  if (const auto status = pb::util::MessageToJsonString(message, &text, options); !status.ok())
    throw std::runtime_error(status.ToString());
  JsonTree tree = JsonTree::parse(text);
  unquote_integers(tree, *message.GetDescriptor());
  return tree.dump();
}

Status from_json(std::string_view json, pb::Message& message, UnknownFields unknown) {
  OIP_ASSIGN(const JsonDocument document, JsonDocument::parse(json));
  if (!document.root().is(JsonValue::Kind::kObject))
    return invalid_argument("expected a JSON object, got {}", describe(document.root().kind()));
  return from_loose_json(json, message, unknown);
}

Status from_loose_json(std::string_view json, pb::Message& message, UnknownFields unknown) {
  if (!is_utf8(json) || !trim(json).starts_with('{'))
    return invalid_argument("expected a JSON object in UTF-8");
  pb::util::JsonParseOptions options;
  options.ignore_unknown_fields = unknown == UnknownFields::kIgnore;
  const auto status = pb::util::JsonStringToMessage(std::string(json), &message, options);
  constexpr std::size_t kMaxBytesShown = 300;
  if (status.ok()) return {};
  return invalid_argument("{}", excerpt(status.message().ToString(), kMaxBytesShown));
}

}  // namespace oipcheck
