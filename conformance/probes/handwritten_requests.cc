#include "conformance/probes/handwritten_requests.h"

#include "backends/codecs/calls.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_tree.h"
#include "backends/codecs/rest_codec.h"
#include "transport/endpoint/request_summary.h"

namespace oipcheck::conformance {
namespace {

RawGrpc handwritten_grpc(const InferRequest& request, GrpcForm form,
                         const std::function<void(inference::ModelInferRequest&)>& edit) {
  auto message = *parse_grpc<inference::ModelInferRequest>(*encode_grpc_request(request, form));
  edit(message);
  return {.method = "ModelInfer", .body = message.SerializeAsString()};
}

void reverse_members(JsonTree& tree) {
  if (tree.kind == JsonValue::Kind::kObject) std::ranges::reverse(tree.items);
  std::ranges::for_each(tree.items, reverse_members);
}

}  // namespace

RawRest handwritten_rest(const InferRequest& request, Wire wire, const JsonEdit& edit) {
  const RestBody body = *encode_rest_request(request, {.binary = encoding_of(wire) == Encoding::kBytes});
  const std::size_t length = body.json_length.value_or(body.bytes.size());
  std::string json = body.bytes.substr(0, length);
  edit(json);
  RawRest handwritten{.method = "POST",
                      .path = path_of({Action::kInfer, request.model, request.version}),
                      .headers = {{"Content-Type", std::string(body.content_type())}},
                      .body = json + body.bytes.substr(length)};
  if (body.json_length) handwritten.headers.emplace_back(kJsonLengthHeader, std::to_string(json.size()));
  return handwritten;
}

void replace_first(std::string& text, std::string_view from, std::string_view to) {
  text.replace(text.find(from), from.size(), to);
}

Request misdeclared(const InferRequest& request, Wire wire, const std::string& datatype, const Shape& shape) {
  const Tensor& first = request.inputs.front();
  if (transport_of(wire) == Transport::kRest) {
    const auto declaration = [](std::string_view type, const Shape& sizes) {
      return fmt::format(R"("datatype":"{}","shape":{})", type, format_shape(sizes));
    };
    return handwritten_rest(request, wire, [&](std::string& json) {
      replace_first(json, declaration(name_of(first.datatype), first.shape), declaration(datatype, shape));
    });
  }
  return handwritten_grpc(request, transport::grpc_form_of(wire), [&](auto& message) {
    message.mutable_inputs(0)->set_datatype(datatype);
    message.mutable_inputs(0)->mutable_shape()->Assign(shape.begin(), shape.end());
  });
}

RawRest with_members_reversed(const InferRequest& request) {
  return handwritten_rest(request, Wire::kRestJson, [](std::string& text) {
    JsonTree tree = JsonTree::parse(text);
    reverse_members(tree);
    text = tree.dump();
  });
}

RawGrpc with_raw_and_typed_contents(const InferRequest& request) {
  return handwritten_grpc(request, GrpcForm::kTyped, [&](auto& message) {
    for (const Tensor& input : request.inputs) message.add_raw_input_contents(input.bytes);
  });
}

RawGrpc without_contents(const InferRequest& request) {
  return handwritten_grpc(request, GrpcForm::kTyped,
                          [](auto& message) { message.mutable_inputs(0)->clear_contents(); });
}

}  // namespace oipcheck::conformance
