// Faults in how one wire form carries tensors.
#include "backends/codecs/grpc_contents.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using enum Action;
using Kind = JsonValue::Kind;

// Refuses JSON in which an input of several dimensions has that layout.
RestHook refuses_layout(JsonLayout layout) {
  return [layout](const RestCall& call, RestAnswer& answer) {
    if (call.route.action != kInfer || call.json_length || answer.status != 200) return;
    JsonTree request = JsonTree::parse(call.body);
    for (JsonTree& input : request.at("inputs").items) {
      const std::vector<JsonTree>& data = input.at("data").items;
      if (input.at("shape").items.size() > 1 && !data.empty() &&
          (data[0].kind == Kind::kArray) == (layout == JsonLayout::kNested))
        answer = rest_error(400, "the data has the wrong layout");
    }
  };
}

decltype(Behaviour::request) refuses_form(Wire refused) {
  return refuse_if([refused](const InferRequest& /*request*/, Wire wire) { return wire == refused; },
                   fmt::format("{} is not taken", name_of(refused)));
}

void quote_numbers(JsonTree& output) {
  if (JsonTree* data = output.find("data")) {
    for (JsonTree& element : data->items)
      element.kind = element.kind == Kind::kNumber ? Kind::kString : element.kind;
  }
}

void use_wider_fields(inference::InferTensor& output) {
  inference::InferTensorContents& contents = *output.mutable_contents();
  contents.mutable_int64_contents()->Add(contents.int_contents().begin(), contents.int_contents().end());
  contents.mutable_fp64_contents()->Add(contents.fp32_contents().begin(), contents.fp32_contents().end());
  contents.clear_int_contents();
  contents.clear_fp32_contents();
}

// Calls `edit` for each raw output.
GrpcHook each_raw_output(const std::function<void(inference::InferTensor&, std::string&)>& edit) {
  return message_of<InferMessage>(kInfer, [edit](InferMessage& reply) {
    for (int i = 0; i < reply.raw_output_contents_size(); ++i)
      edit(*reply.mutable_outputs(i), *reply.mutable_raw_output_contents(i));
  });
}

void fp16_as_typed_bytes(InferMessage& reply) {
  if (reply.raw_output_contents_size() != 1 || reply.outputs(0).datatype() != "FP16") return;
  reply.mutable_outputs(0)->mutable_contents()->add_bytes_contents(reply.raw_output_contents(0));
  reply.clear_raw_output_contents();
}

void ignore_typed_beside_raw(GrpcCall& call) {
  auto request = parse_grpc<inference::ModelInferRequest>(call.message);
  if (call.action != kInfer || !request.ok() || request->raw_input_contents().empty()) return;
  for (inference::InferTensor& input : *request->mutable_inputs()) input.clear_contents();
  call.message = request->SerializeAsString();
}

void drop_surplus_in_json(RestCall& call) {
  if (call.route.action != kInfer || call.json_length || !JsonDocument::parse(call.body).ok()) return;
  JsonTree request = JsonTree::parse(call.body);
  JsonTree* inputs = request.find("inputs");
  if (inputs == nullptr) return;
  for (JsonTree& input : inputs->items) {
    JsonTree* data = input.find("data");
    const JsonTree* shape = input.find("shape");
    if (data == nullptr || shape == nullptr) continue;
    std::size_t count = 1;
    for (const JsonTree& size : shape->items) count *= parse_number<std::size_t>(size.text).value_or(0);
    if (data->items.size() > count) data->items.resize(count);
  }
  call.body = request.dump();
}

void drop_surplus_in_raw(GrpcCall& call) {
  auto request = parse_grpc<inference::ModelInferRequest>(call.message);
  if (call.action != kInfer || !request.ok() || request->raw_input_contents_size() != request->inputs_size())
    return;
  for (int i = 0; i < request->inputs_size(); ++i) {
    const inference::InferTensor& input = request->inputs(i);
    const DataType datatype = parse_datatype(input.datatype()).value_or(DataType::kBytes);
    const Result<std::size_t> size = min_byte_size(datatype, {input.shape().begin(), input.shape().end()});
    std::string& raw = *request->mutable_raw_input_contents(i);
    if (datatype != DataType::kBytes && size.ok() && raw.size() > *size) raw.resize(*size);
  }
  call.message = request->SerializeAsString();
}

void strip_lengths(inference::InferTensor& output, std::string& raw) {
  if (output.datatype() != "BYTES") return;
  std::string joined;
  for (ElementCursor cursor(DataType::kBytes, raw); !cursor.done();) joined += cursor.next();
  raw = std::move(joined);
}

void swap_bytes(Tensor& tensor) {
  const auto width = static_cast<std::ptrdiff_t>(element_size(tensor.datatype));
  for (auto at = tensor.bytes.begin(); width > 1 && tensor.bytes.end() - at >= width; at += width)
    std::reverse(at, at + width);
}

// Both ways, so that a binary echo alone looks right.
Behaviour big_endian() {
  return {.name = "binary.encoding",
          .description = "Binary data is read and written big-endian.",
          .request =
              [](InferRequest& request, Wire wire) {
                if (wire == Wire::kRestBinary) std::ranges::for_each(request.inputs, swap_bytes);
                return Status();
              },
          .rest =
              [](const RestCall& /*call*/, RestAnswer& answer) {
                if (!answer.body.json_length) return;
                std::size_t at = *answer.body.json_length;
                JsonTree reply = JsonTree::parse(answer.body.bytes.substr(0, at));
                for (JsonTree& output : reply.at("outputs").items) {
                  if (output.find("data") != nullptr) continue;
                  const std::size_t size = std::stoul(output.at("parameters").at("binary_data_size").text);
                  Tensor tensor{.datatype = *parse_datatype(output.at("datatype").text),
                                .bytes = answer.body.bytes.substr(at, size)};
                  swap_bytes(tensor);
                  answer.body.bytes.replace(std::exchange(at, at + size), size, tensor.bytes);
                }
              }};
}

}  // namespace

Behaviours encoding_faults() {
  return {
      {.name = "tensor.flat-input",
       .description = "JSON data must be nested.",
       .rest = refuses_layout(JsonLayout::kFlat)},
      {.name = "tensor.nested-input",
       .description = "JSON data must be flat.",
       .rest = refuses_layout(JsonLayout::kNested)},
      {.name = "tensor.count",
       .description = "In JSON and typed contents, an output claims a further axis of size 2.",
       .rest = each_json_output([](JsonTree& output) {
         if (output.find("data") != nullptr) output.at("shape").items.push_back(JsonTree::parse("2"));
       }),
       .grpc = each_grpc_output([](auto& output) {
         if (typed_element_count(output.contents()) > 0) output.add_shape(2);
       })},
      {.name = "tensor.input-count",
       .description = "In JSON and raw contents, the elements beyond an input's shape are ignored.",
       .before_rest = drop_surplus_in_json,
       .before_grpc = drop_surplus_in_raw},
      {.name = "tensor.json-kind",
       .description = "Numbers are in quotes.",
       .rest = each_json_output(quote_numbers)},
      {.name = "grpc.typed-input",
       .description = "Typed contents are refused.",
       .request = refuses_form(Wire::kGrpcTyped)},
      {.name = "grpc.raw-input",
       .description = "Raw contents are refused.",
       .request = refuses_form(Wire::kGrpcRaw)},
      {.name = "grpc.typed-field",
       .description = "32-bit outputs are in the 64-bit fields.",
       .grpc = each_grpc_output(use_wider_fields)},
      {.name = "grpc.raw-layout",
       .description = "Raw outputs of a fixed size have a byte of padding.",
       .grpc = each_raw_output(
           [](auto& output, std::string& raw) { raw.append(output.datatype() == "BYTES" ? 0 : 1, '\0'); })},
      {.name = "grpc.no-mixing",
       .description = "Raw outputs have a typed element as well.",
       .grpc = each_raw_output(
           [](auto& output, std::string& /*raw*/) { output.mutable_contents()->add_int_contents(0); })},
      {.name = "grpc.fp16-raw",
       .description = "A lone FP16 output is in bytes_contents.",
       .grpc = message_of<InferMessage>(kInfer, fp16_as_typed_bytes)},
      {.name = "grpc.rejects-mixing",
       .description = "Typed contents beside raw ones are ignored.",
       .before_grpc = ignore_typed_beside_raw},
      {.name = "grpc.raw-encoding",
       .description = "Raw BYTES outputs have no lengths.",
       .grpc = each_raw_output(strip_lengths)},
      {.name = "grpc.raw-reply",
       .description = "Replies are typed wherever they can be.",
       .grpc = grpc_replies_as(GrpcForm::kTyped)},
      {.name = "binary.input",
       .description = "Binary inputs are refused, though advertised.",
       .request = refuses_form(Wire::kRestBinary)},
      {.name = "binary.output",
       .description = "A newline follows the binary data.",
       .rest = [](const RestCall& /*call*/,
                  RestAnswer& answer) { answer.body.bytes.append(answer.body.json_length ? 1 : 0, '\n'); }},
      {.name = "binary.output-default",
       .description = "binary_data_output is ignored.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (call.body.find("binary_data_output") != std::string::npos &&
                 call.body.find(R"("outputs")") == std::string::npos)
               resend_with(answer, {});
           }},
      {.name = "binary.output-default:named",
       .description = "binary_data_output is ignored for an output that is named with no parameters.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             const Result<RestParts> parts = split_rest_body(call.body, call.json_length);
             if (call.route.action != kInfer || !parts.ok()) return;
             const Result<RestRequest> decoded = decode_rest_request(*parts);
             if (decoded.ok() && !decoded->request.outputs.empty())
               resend_with(answer, {false, decoded->binary_outputs.by_name});
           }},
      big_endian(),
      {.name = "binary.raw-request",
       .description = "A raw request loses its last four bytes.",
       .before_rest =
           [](RestCall& call) {
             if (call.json_length == "0")
               call.body.resize(call.body.size() - std::min<std::size_t>(call.body.size(), 4));
           }},
  };
}

}  // namespace oipcheck::mocks
