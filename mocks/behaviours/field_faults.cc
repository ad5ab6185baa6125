#include <atomic>
#include <cmath>
#include <numeric>

#include "backends/codecs/base64.h"
#include "backends/models/output_fault.h"
#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/transpose.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using OutputEdit = std::function<Status(Tensor& output, const InferRequest& request, Wire wire)>;

// An error takes the response's place.
ResponseHook each_output(const OutputEdit& edit) {
  return [edit](Result<InferResponse>& response, const InferRequest& request, Wire wire) {
    for (std::size_t i = 0; response.ok() && i < response->outputs.size(); ++i) {
      if (Status status = edit(response->outputs[i], request, wire); !status.ok())
        response = std::move(status);
    }
  };
}

ResponseHook fails_on(bool (*applies)(const Tensor& output, Wire wire), const char* message) {
  return each_output([=](Tensor& output, const InferRequest& /*request*/, Wire wire) {
    return applies(output, wire) ? internal_error("{}", message) : Status();
  });
}

bool holds(const Tensor& tensor, bool (*test)(double)) {
  for (ElementCursor cursor(tensor); is_float(tensor.datatype) && !cursor.done();) {
    if (test(load_float(tensor.datatype, cursor.next()))) return true;
  }
  return false;
}

ResponseHook each_string(std::string (*rewrite)(std::string_view element, Wire wire)) {
  return each_output([rewrite](Tensor& output, const InferRequest& /*request*/, Wire wire) {
    if (output.datatype != DataType::kBytes) return Status();
    const std::string before = std::exchange(output.bytes, {});
    for (ElementCursor cursor(DataType::kBytes, before); !cursor.done();)
      OIP_TRY(append_bytes_element(rewrite(cursor.next(), wire), output.bytes));
    return Status();
  });
}

// Each number of the flat inputs of a JSON request.
decltype(Behaviour::before_rest) each_number_sent(void (*edit)(DataType datatype, std::string& text)) {
  return [edit](RestCall& call) {
    if (call.route.action != Action::kInfer || call.json_length || !JsonDocument::parse(call.body).ok())
      return;
    JsonTree request = JsonTree::parse(call.body);
    JsonTree* inputs = request.find("inputs");
    for (JsonTree& input : inputs == nullptr ? std::span<JsonTree>() : inputs->items) {
      const auto datatype =
          input.find("datatype") == nullptr ? std::nullopt : parse_datatype(input.at("datatype").text);
      if (!datatype || input.find("data") == nullptr) continue;
      for (JsonTree& element : input.at("data").items) {
        if (element.kind == JsonValue::Kind::kNumber) edit(*datatype, element.text);
      }
    }
    call.body = request.dump();
  };
}

void chop(DataType datatype, std::string& text) {
  const auto value = parse_number<double>(text);
  if (!is_float(datatype) || element_size(datatype) != 2 || !value || !std::isnormal(*value)) return;
  const double step = std::ldexp(1, std::ilogb(*value) - (datatype == DataType::kBf16 ? 7 : 10));
  text = fmt::format("{}", std::trunc(*value / step) * step);
}

void wrap_around(DataType datatype, std::string& text) {
  if (!is_integer(datatype) || text.find_first_of(".eEIN") != std::string::npos) return;
  std::uint64_t bits = 0;
  for (const char digit : text) bits = digit == '-' ? 0 : bits * 10 + (digit - '0');
  std::string bytes;
  store(text.starts_with('-') ? 0 - bits : bits, bytes);
  text.clear();
  append_element_text(datatype, bytes, text);
}

void stop_at_a_non_finite(const RestCall& /*call*/, RestAnswer& answer) {
  std::string& body = answer.body.bytes;
  if (!answer.body.json_length) body.resize(std::min({body.find("NaN"), body.find("Infinity"), body.size()}));
}

void join_strings(inference::InferTensor& output) {
  const auto& elements = output.contents().bytes_contents();
  if (elements.size() < 2) return;
  const std::string whole = join(std::vector(elements.begin(), elements.end()), "");
  output.clear_contents();
  output.mutable_contents()->add_bytes_contents(whole);
}

std::string decode_bytewise(std::string_view element, Wire /*wire*/) {
  std::string text;
  for (const char& byte : element)
    text += static_cast<unsigned char>(byte) < 0x80 ? std::string_view(&byte, 1) : "\ufffd";
  return text;
}

Status in_storage_order(Tensor& output, const InferRequest& /*request*/, Wire /*wire*/) {
  Shape axes(output.shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  output.bytes = transpose(output, axes)->bytes;
  return {};
}

Status read_each_from_the_start(InferRequest& request, Wire wire) {
  std::string tail;
  for (const Tensor& input : request.inputs) tail += input.bytes;
  for (Tensor& input : request.inputs) {
    if (wire == Wire::kRestBinary && element_size(input.datatype) > 0 && input.datatype != DataType::kBool)
      input.bytes = tail.substr(0, input.bytes.size());
  }
  return {};
}

void add_raw_contents(const GrpcCall& call, Result<std::string>& reply) {
  if (call.action != Action::kInfer || !reply.ok()) return;
  InferMessage message = *parse_grpc<InferMessage>(*reply);
  if (!message.raw_output_contents().empty()) return;
  for (const Result<InferResponse> decoded = decode_grpc_response(*reply);
       const Tensor& output : decoded->outputs)
    message.add_raw_output_contents(output.bytes);
  reply = message.SerializeAsString();
}

Status keep_rows(Tensor& output, std::int64_t rows) {
  return output.shape.empty() || output.shape[0] <= rows
             ? Status()
             : backends::apply_fault({.add_rows = rows - output.shape[0]}, output);
}

ResponseHook trims_to_the_batch_before() {
  return each_output([before = std::make_shared<std::atomic<std::int64_t>>(0)](
                         Tensor& output, const InferRequest& /*request*/, Wire /*wire*/) {
    const std::int64_t rows = output.shape.empty() ? 0 : before->exchange(output.shape[0]);
    return rows == 3 ? keep_rows(output, rows) : Status();
  });
}

Status as_long_as_the_input(Tensor& output, const InferRequest& request, Wire /*wire*/) {
  const Shape& sent = request.inputs.front().shape;
  if (output.shape.size() != 2 || sent.size() != 2 || output.shape[0] != 1) return {};
  output.shape = {output.shape[1]};
  OIP_TRY(keep_rows(output, sent[1]));
  output.shape.insert(output.shape.begin(), 1);
  return {};
}

Status cut_parameters(Tensor& output, const InferRequest& /*request*/, Wire /*wire*/) {
  for (auto& [name, value] : output.parameters) {
    auto* text = std::get_if<std::string>(&value);
    if (text == nullptr) return internal_error("the parameter has no length");
    *text = text->substr(0, 1);
  }
  return {};
}

void stringify(InferResponse& response) {
  for (auto& [name, value] : response.parameters)
    value = std::holds_alternative<std::string>(value) ? value : describe(value);
}

}  // namespace

Behaviours field_faults() {
  using enum DataType;
  return {
      {.name = "fp16-json",
       .description = "FP16 in JSON is an internal error.",
       .response = fails_on([](const Tensor& output,
                               Wire wire) { return output.datatype == kFp16 && wire == Wire::kRestJson; },
                            "no such type")},
      {.name = "fp16-bytes",
       .description = "FP16 as bytes is an internal error.",
       .response = fails_on([](const Tensor& output,
                               Wire wire) { return output.datatype == kFp16 && wire != Wire::kRestJson; },
                            "no such type")},
      {.name = "chopped-floats",
       .description = "FP16 and BF16 in JSON are cut off, not rounded.",
       .before_rest = each_number_sent(chop)},
      {.name = "bool-outputs",
       .description = "A BOOL output is an internal error.",
       .response =
           fails_on([](const Tensor& output, Wire) { return output.datatype == kBool; }, "no such type")},
      {.name = "non-finite-json",
       .description = "JSON ends at its first NaN or infinity.",
       .rest = stop_at_a_non_finite},
      {.name = "nan-outputs",
       .description = "A NaN in an output is an internal error.",
       .response =
           fails_on([](const Tensor& output,
                       Wire) { return holds(output, [](double value) { return std::isnan(value); }); },
                    "out of range")},
      {.name = "wrapped-integers",
       .description = "An integer in JSON that is too large wraps around.",
       .before_rest = each_number_sent(wrap_around)},
      {.name = "joined-strings",
       .description = "Typed BYTES elements are joined as one.",
       .grpc = each_grpc_output(join_strings)},
      {.name = "base64-strings",
       .description = "In JSON, BYTES come as unmarked base64.",
       .response = each_string([](std::string_view text, Wire wire) {
         return wire == Wire::kRestJson ? to_base64(text) : std::string(text);
       })},
      {.name = "bytewise-text",
       .description = "Text is decoded byte by byte, which garbles all but ASCII.",
       .response = each_string(decode_bytewise)},
      {.name = "empty-scalars",
       .description = "An empty shape is counted as no elements.",
       .response = each_output([](Tensor& output, const InferRequest&, Wire) {
         if (output.shape.empty()) output = {output.name, output.datatype, {0}};
         return Status();
       })},
      {.name = "shapeless-scalars",
       .description = "REST metadata leaves out a scalar's shape.",
       .rest = json_of(Action::kModelMetadata,
                       [](JsonTree& metadata) {
                         for (JsonTree& input : metadata.at("inputs").items) {
                           if (input.at("shape").items.empty()) input.erase("shape");
                         }
                       })},
      {.name = "trailing-axis",
       .description = "An output of one dimension gains a second.",
       .response = each_output([](Tensor& output, const InferRequest&, Wire) {
         if (output.shape.size() == 1) output.shape.push_back(1);
         return Status();
       })},
      {.name = "storage-order",
       .description = "Outputs are sent column-major.",
       .response = each_output(in_storage_order)},
      {.name = "binary-offsets",
       .description = "Each binary input of numbers is read from the start of the data.",
       .request = read_each_from_the_start},
      {.name = "silent-compression",
       .description = "No header says that a reply is compressed.",
       .rest = [](const RestCall&, RestAnswer& answer) { answer.names_its_encoding = false; }},
      {.name = "typed-and-raw",
       .description = "A typed reply has raw contents as well.",
       .grpc = add_raw_contents},
      {.name = "input-lengths",
       .description = "An output's row is cut to the length of the input's.",
       .response = each_output(as_long_as_the_input)},
      {.name = "stale-padding",
       .description = "After an output of three rows, the next is trimmed to three.",
       .response = trims_to_the_batch_before()},
      {.name = "lone-output",
       .description = "Asking for one output is an internal error.",
       .response = each_output([](Tensor&, const InferRequest& request, Wire) {
         return request.outputs.size() == 1 ? internal_error("deadlock") : Status();
       })},
      {.name = "cut-parameters",
       .description = "An output's parameters are cut to one letter, and fail if they are no text.",
       .response = each_output(cut_parameters)},
      {.name = "stringified-parameters",
       .description = "A reply's parameters all become text.",
       .response = each_response(stringify)},
  };
}

}  // namespace oipcheck::mocks
