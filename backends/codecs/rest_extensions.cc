#include "backends/codecs/rest_extensions.h"

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_tree.h"
#include "backends/codecs/proto_json.h"
#include "backends/codecs/rest_settings.h"
#include "backends/tensor/extensions.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

using enum Action;
using Kind = JsonValue::Kind;
using Message = google::protobuf::Message;

// `side` is "Request" or "Response". Returns null for a reply that has no fields.
std::unique_ptr<Message> message_for(Action action, std::string_view side) {
  return new_message(fmt::format("{}{}", grpc_method_of(action), side));
}

bool controls_a_model(Action action) { return action == kLoad || action == kUnload; }

bool lists_regions(Action action) { return action == kSystemStatus || action == kCudaStatus; }

// Returns the field whose value travels in the path on REST.
const char* name_field(Action action) { return controls_a_model(action) ? "model_name" : "name"; }

// On REST a reply is the one field of its message. Statistics alone keep their wrapper.
const std::string& reply_field(const Message& message) { return message.GetDescriptor()->field(0)->name(); }

JsonTree wrapped(std::string key, JsonTree value) {
  value.key = std::move(key);
  return {.kind = Kind::kObject, .items = {std::move(value)}};
}

// Gives a member another value under the same key.
void replace_value(JsonTree& member, JsonTree value) {
  value.key = std::move(member.key);
  member = std::move(value);
}

Result<JsonTree> parse_tree(std::string_view body, Kind kind) {
  OIP_ASSIGN(const JsonDocument document, JsonDocument::parse(body));
  if (document.root().is(kind)) return JsonTree::parse(body);
  return invalid_argument("the body is {}, not {}", describe(document.root().kind()), describe(kind));
}

const char* parameter_field(const JsonTree& parameter) {
  if (parameter.kind == Kind::kBool) return "bool_param";
  if (parameter.kind == Kind::kNumber) return "int64_param";
  return parameter.key.starts_with(kFileOverridePrefix) ? "bytes_param" : "string_param";
}

Result<std::string> serialized(const JsonTree& tree, Message& message) {
  OIP_TRY(from_json(tree.dump(), message, UnknownFields::kIgnore));
  return message.SerializeAsString();
}

JsonTree tree_of(Message& message, const std::string& bytes) {
  if (!message.ParseFromString(bytes)) throw std::logic_error("not a " + message.GetTypeName());
  return JsonTree::parse(to_json(message));
}

}  // namespace

Result<std::string> extension_request_from_rest(const RestExtensionCall& call) {
  const Action action = call.route.action;
  if (is_about_settings(action)) return settings_request_from_rest(call.route, call.body);
  const bool has_body = http_method_of(action) == "POST" && !call.body.empty();
  OIP_ASSIGN(JsonTree tree, parse_tree(has_body ? std::string_view(call.body) : "{}", Kind::kObject));
  for (const auto& [key, text] :
       {std::pair(name_field(action), call.route.model), {"version", call.route.version}}) {
    if (!is_utf8(text)) return not_found("{} in the path is not UTF-8", cite(text));
    tree.erase(key);
    tree.items.push_back({Kind::kString, text, key});
  }
  if (JsonTree* parameters = tree.find("parameters");
      parameters != nullptr && parameters->kind == Kind::kObject) {
    for (JsonTree& parameter : parameters->items)
      replace_value(parameter, wrapped(parameter_field(parameter), parameter));
  }
  if (JsonTree* handle = tree.find("raw_handle")) {
    if (handle->find("b64") == nullptr) return invalid_argument("'raw_handle' needs 'b64'");
    replace_value(*handle, handle->at("b64"));
  }
  return serialized(tree, *message_for(action, "Request"));
}

RestExtensionCall extension_request_to_rest(Action action, const std::string& message) {
  JsonTree tree = tree_of(*message_for(action, "Request"), message);
  const auto take = [&](std::string_view key) {
    std::string text = tree.find(key) == nullptr ? "" : tree.at(key).text;
    tree.erase(key);
    return text;
  };
  const Route route{action, take(name_field(action)), take("version")};
  tree.erase("repository_name");
  if (JsonTree* parameters = tree.find("parameters")) {
    for (JsonTree& parameter : parameters->items) replace_value(parameter, parameter.items.at(0));
    if (parameters->items.empty()) tree.erase("parameters");
  }
  if (JsonTree* handle = tree.find("raw_handle")) replace_value(*handle, wrapped("b64", *handle));
  return {route, http_method_of(action) == "POST" ? tree.dump() : ""};
}

Result<std::string> extension_reply_from_rest(Action action, std::string_view body) {
  const auto message = message_for(action, "Response");
  if (!message) return std::string();
  OIP_ASSIGN(JsonTree tree,
             parse_tree(body, action == kIndex || lists_regions(action) ? Kind::kArray : Kind::kObject));
  if (lists_regions(action)) {
    tree.kind = Kind::kObject;
    for (JsonTree& region : tree.items) {
      if (region.find("name") == nullptr) return invalid_argument("a region has no 'name'");
      region.key = region.at("name").text;
    }
  }
  return serialized(action == kStatistics ? tree : wrapped(reply_field(*message), tree), *message);
}

std::string extension_reply_to_rest(Action action, const std::string& message) {
  if (is_about_settings(action)) return settings_reply_to_rest(action, message);
  const auto parsed = message_for(action, "Response");
  if (!parsed) return "";
  JsonTree tree = tree_of(*parsed, message);
  if (action == kStatistics) return tree.dump();
  JsonTree& reply = tree.at(reply_field(*parsed));
  if (lists_regions(action)) {
    reply.kind = Kind::kArray;
    std::ranges::sort(reply.items, {}, &JsonTree::key);
  }
  return reply.dump();
}

}  // namespace oipcheck
