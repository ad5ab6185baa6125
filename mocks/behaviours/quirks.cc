// What real servers do differently, within the protocol.
#include <atomic>

#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using enum Action;
using Kind = JsonValue::Kind;

RestHook each_json_element(const std::function<void(JsonTree& element, DataType)>& edit) {
  return each_json_output([edit](JsonTree& output) {
    JsonTree* data = output.find("data");
    const auto datatype = parse_datatype(output.at("datatype").text);
    if (data == nullptr || !datatype) return;
    for (JsonTree& element : data->items) edit(element, *datatype);
  });
}

// Floats that are whole lose their point, and integers gain one.
void respell(JsonTree& element, DataType datatype) {
  if (element.kind != Kind::kNumber) return;
  if (is_integer(datatype)) {
    element.text += ".0";
  } else if (element.text.ends_with(".0")) {
    element.text.resize(element.text.size() - 2);
  }
}

void nest(JsonTree& output) {
  JsonTree* data = output.find("data");
  const std::vector<JsonTree>& shape = output.at("shape").items;
  if (data == nullptr || data->items.empty()) return;
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    const std::size_t size = std::stoul(shape[axis - 1].text);
    std::vector<JsonTree> rows;
    for (JsonTree& item : data->items) {
      if (rows.empty() || rows.back().items.size() == size) rows.push_back({Kind::kArray});
      rows.back().items.push_back(std::move(item));
    }
    data->items = std::move(rows);
  }
  if (shape.empty()) output.set("data", data->items.front().dump());
}

void fill_with_nulls(const RestCall& call, RestAnswer& answer) {
  if (call.route.action != kInfer) return;
  edit_json(answer, [](JsonTree& reply) {
    const auto fill = [](JsonTree& object, std::initializer_list<const char*> keys) {
      for (const char* key : keys) {
        if (object.find(key) == nullptr) object.set(key, "null");
      }
    };
    fill(reply, {"id", "model_version", "parameters", "error"});
    for (JsonTree& output : reply.at("outputs").items) fill(output, {"parameters", "data"});
  });
}

bool is_optional(const InferRequest& request, Wire wire) {
  return std::ranges::any_of(request.inputs, [wire](const Tensor& input) {
    return input.shape.empty() || std::ranges::count(input.shape, 0) > 0 ||
           input.datatype == DataType::kBf16 ||
           (input.datatype == DataType::kFp16 && encoding_of(wire) == Encoding::kJson);
  });
}

Behaviour no_versions() {
  return {.name = "no-versions",
          .description = "No versions are listed or reported, and paths with one get 501.",
          .response = each_response([](InferResponse& response) { response.version.clear(); }),
          .rest =
              [](const RestCall& call, RestAnswer& answer) {
                if (call.route.action == kModelMetadata)
                  edit_json(answer, [](JsonTree& metadata) { metadata.erase("versions"); });
                if (!call.route.version.empty()) answer = rest_error(501, "no versions");
              },
          .grpc = message_of<MetadataMessage>(kModelMetadata, &MetadataMessage::clear_versions)};
}

Behaviour noisy() {
  const auto turn = std::make_shared<std::atomic<unsigned>>(0);
  return {.name = "noisy-model",
          .description = "The outputs of add_sub change from call to call.",
          .response = each_response([turn](InferResponse& response) {
            const unsigned noise = ++*turn % 2;
            for (Tensor& output : response.outputs) {
              if (response.model == "add_sub" && output.datatype == DataType::kInt32 && !output.bytes.empty())
                output.bytes[0] = static_cast<char>(output.bytes[0] ^ noise);
            }
          })};
}

}  // namespace

Behaviours all_quirks() {
  Behaviours quirks{
      {.name = "empty-health-bodies",
       .description = "Health replies have no body.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (is_health(call.route.action)) answer.body = {};
           }},
      {.name = "another-model-loading",
       .description = "The server is not ready, though its models are.",
       .rest = rest_answers(kReady, {503, {R"({"live":true})"}}),
       .grpc = grpc_answers(kReady, encode_grpc_flag(false))},
      {.name = "unknown-is-a-bad-request",
       .description = "An unknown model gets 400 or INVALID_ARGUMENT, from ModelReady too.",
       .rest = [](const RestCall& /*call*/,
                  RestAnswer& answer) { answer.status = answer.status == 404 ? 400 : answer.status; },
       .grpc =
           [](const GrpcCall& call, Result<std::string>& reply) {
             if (reply.status().code() == Code::kNotFound ||
                 (call.action == kModelReady && reply.ok() && reply->empty()))
               reply = invalid_argument("unknown model");
           }},
      {.name = "redirected-metadata",
       .description = "/v2 redirects to /v2/.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (call.target == "/v2") answer = {.status = 307, .headers = {{"Location", "/v2/"}}};
           }},
      {.name = "empty-platform",
       .description = "The platform is empty.",
       .rest = json_of(kModelMetadata, [](JsonTree& metadata) { metadata.at("platform").text.clear(); }),
       .grpc = message_of<MetadataMessage>(kModelMetadata, &MetadataMessage::clear_platform)},
      no_versions(),
      {.name = "invented-id",
       .description = "A request with no id gets one.",
       .response = each_response([](InferResponse& response) {
         if (response.id.empty()) response.id = "5b1e";
       })},
      {.name = "short-ids",
       .description = "An id of more than 64 bytes is refused.",
       .request = refuse_if([](const InferRequest& request, Wire /*wire*/) { return request.id.size() > 64; },
                            "the id is too long")},
      {.name = "reversed-outputs",
       .description = "Outputs come last first.",
       .response = each_response([](InferResponse& response) { std::ranges::reverse(response.outputs); })},
      noisy(),
      {.name = "bare-minimum",
       .description = "Scalars, empty tensors, BF16, and FP16 in JSON are refused.",
       .request = refuse_if(is_optional, "not supported")},
      unadvertised({"unadvertised-binary", "Binary tensors work, but are not listed."}),
      unadvertised({.name = "no-binary",
                    .description = "Binary tensors are neither listed nor taken.",
                    .request = refuse_if(
                        [](const InferRequest& /*request*/, Wire wire) { return wire == Wire::kRestBinary; },
                        "not JSON")}),
      {.name = "respelt-numbers",
       .description = "Integers are written 1.0, and whole floats 1.",
       .rest = each_json_element(respell)},
      {.name = "nested-replies",
       .description = "JSON data is nested, and a scalar is a bare value.",
       .rest = each_json_output(nest)},
      {.name = "null-fields", .description = "Optional fields are there, as null.", .rest = fill_with_nulls},
      {.name = "extra-fields",
       .description = "Replies have fields that the protocol does not.",
       .rest =
           [](const RestCall& /*call*/, RestAnswer& answer) {
             if (!answer.body.bytes.empty())
               edit_json(answer, [](JsonTree& reply) { reply.set("timing", R"({"stages":[1,2]})"); });
           },
       .grpc =
           [](const GrpcCall& /*call*/, Result<std::string>& reply) {
             if (reply.ok()) reply->append("\x78\x01");  // Field 15.
           }},
      {.name = "charset",
       .description = "The Content-Type has capitals and a charset.",
       .rest =
           [](const RestCall& /*call*/, RestAnswer& answer) {
             answer.headers.emplace_back("Content-Type", "Application/JSON; charset=UTF-8");
           }},
      {.name = "raw-replies",
       .description = "Every gRPC reply is raw.",
       .grpc = grpc_replies_as(GrpcForm::kRaw)},
      {.name = "empty-contents",
       .description = "Raw outputs have an empty contents message.",
       .grpc = each_grpc_output([](auto& output) { output.mutable_contents(); })},
  };
  // The first of these counts requests, so it must come before any that refuses one.
  const Behaviours of_models = model_quirks();
  quirks.insert(quirks.begin(), of_models.begin(), of_models.end());
  std::ranges::move(stream_quirks(), std::back_inserter(quirks));
  return quirks;
}

}  // namespace oipcheck::mocks
