// That each wire form, and each way to mix them, is taken and read rightly.
#include "conformance/probes/agreement.h"
#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

const std::vector kBinary{Wire::kRestBinary};

// A form is to blame if the same transport takes the request another way.
RuleId rule_for_failed_form(const ModelUnderTest& tested, Wire wire) {
  if (wire == Wire::kRestJson)
    return tested.only_nested_json_works ? RuleId("tensor.flat-input") : RuleId("infer.ok");
  const auto other = tested.forms.find(traits_of(wire).sibling);
  const bool sibling_fails =
      other != tested.forms.end() && !other->second.works() && other->second.excuse.empty();
  return sibling_fails ? RuleId("infer.ok") : rule_for_refusal(tested.plain->inputs, wire);
}

void plain_form(ProbeContext& probe) {
  const ModelUnderTest& tested = probe.model();
  transport::Reply reply = probe.resend_plain();
  probe.fail_if_busy_for_good(reply);
  if (reply.refused() && !tested.plain_is_valid() && !tested.only_nested_json_works) {
    // Valid or not, the request is no reason for this status.
    if (reply.code == Code::kInternal)
      probe.fail("error.client-fault",
                 {.message = "a request that fits the metadata got " + describe(reply) +
                             "; pass --sample if the model needs other values"},
                 reply);
    probe.plain();
  }
  const RuleId rule = reply.succeeded() ? probe.rule() : rule_for_failed_form(tested, probe.wire());
  probe.judge({.request = *tested.plain, .if_refused = rule}, std::move(reply));
}

// An echo shows by itself what the server has read. Any other model must answer as it does to `reference`.
void expect_read_rightly(ProbeContext& probe, ValidRequest valid, ValidRequest reference,
                         std::string_view difference) {
  valid.if_changed = probe.rule();
  reference.if_refused = "infer.ok";
  if (probe.model().echo) {
    probe.accept(valid);
  } else {
    expect_agreement(probe, probe.rule(), std::move(reference), std::move(valid), difference);
  }
}

void expect_nested(ProbeContext& probe, const InferRequest& request) {
  const ValidRequest nested{.request = request, .layout = JsonLayout::kNested};
  if (const transport::Reply reply = probe.send(nested);
      reply.succeeded() && !reply.response.ok() && probe.send(request).response.ok())
    probe.fail(probe.rule(), {.message = "nested data gets a malformed reply, where flat data does not"},
               reply);
  expect_read_rightly(probe, nested, {request}, "nested data gives another answer than flat data");
}

void nested_plain(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  if (std::ranges::none_of(request.inputs, [](const Tensor& input) { return input.shape.size() > 1; }))
    probe.does_not_apply("no input has more than one dimension");
  expect_nested(probe, request);
}

ProbeContext::Script nested_tensor(DataType datatype, const Shape& shape) {
  return [=](ProbeContext& probe) {
    InferRequest request = probe.plain();
    require_any_tensors(probe);
    request.inputs.front() = ordinary_tensor(request.inputs.front().name, datatype, shape);
    if (!probe.send(request).succeeded()) probe.skip("the same tensor fails as flat data");
    expect_nested(probe, request);
  };
}

InferRequest with_outputs_as_binary(ProbeContext& probe, bool binary) {
  InferRequest request = probe.plain();
  const transport::Reply reply = probe.accept({.request = request, .if_refused = "binary.input"});
  request.outputs.clear();
  for (const Tensor& output : reply.response->outputs)
    request.outputs.push_back({output.name, {{"binary_data", binary}}});
  if (request.outputs.empty()) probe.does_not_apply("the model has no outputs");
  return request;
}

void require_json(ProbeContext& probe) {
  if (!probe.model().works(Wire::kRestJson)) probe.skip("the plain request does not work as rest-json");
}

// An encoding that is wrong both ways cancels out, unless only one way is binary.
ProbeContext::Script half_binary(Wire inputs) {
  return [inputs](ProbeContext& probe) {
    InferRequest request = with_outputs_as_binary(probe, inputs == Wire::kRestJson);
    require_json(probe);
    expect_read_rightly(
        probe,
        {.request = std::move(request),
         .wire = inputs,
         .if_refused = inputs == Wire::kRestJson ? RuleId("binary.output") : RuleId("binary.output-default")},
        {.request = probe.plain(), .wire = Wire::kRestJson}, "binary data gives another answer than JSON");
  };
}

void named_binary_outputs(ProbeContext& probe) { probe.accept({with_outputs_as_binary(probe, true)}); }

void default_binary_outputs(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.outputs.clear();
  probe.accept({.request = request, .optional_part = "a request for all outputs"});
}

void one_output_kept_as_json(ProbeContext& probe) {
  InferRequest request = with_outputs_as_binary(probe, true);
  require_json(probe);
  request.parameters["binary_data_output"] = true;
  request.outputs.front().parameters["binary_data"] = false;
  probe.accept({request});
}

// Our encoder gives each named output a binary_data of its own, so that is taken out again.
void named_outputs_keep_the_default(ProbeContext& probe) {
  InferRequest request = with_outputs_as_binary(probe, true);
  request.parameters["binary_data_output"] = true;
  probe.accept({request, handwritten_rest(request, probe.wire(), [](std::string& json) {
                  json = replace_all(json, R"(,"parameters":{"binary_data":true})", "");
                })});
}

// The first input as JSON, and the others after it as bytes.
void mixed_inputs(ProbeContext& probe) {
  InferRequest request = probe.plain();
  require_json(probe);
  if (probe.model().takes_any_tensors() && !probe.model().sample)
    request.inputs.push_back(ordinary_tensor("input1", DataType::kFp32, {2, 2}, 1));
  if (request.inputs.size() < 2) probe.does_not_apply("the model has only one input");
  const Tensor& first = request.inputs.front();
  if (!first.parameters.empty()) probe.does_not_apply("the first input has parameters");
  JsonWriter data;
  if (!write_json_data(first, JsonLayout::kFlat, data).ok())
    probe.does_not_apply("JSON cannot carry the first input");
  std::size_t json_length = 0;
  RawRest handwritten = handwritten_rest(request, probe.wire(), [&](std::string& json) {
    replace_first(json, fmt::format(R"("parameters":{{"binary_data_size":{}}})", first.bytes.size()),
                  R"("data":)" + data.take());
    json_length = json.size();
  });
  handwritten.body.erase(json_length, first.bytes.size());
  expect_read_rightly(probe, {request, handwritten}, {request},
                      "inputs in two forms give another answer than in one");
}

// Metadata does not say whether a variable first size is a batch size, so one row is sent, and a second
// variable size may be one too many.
void raw_request(ProbeContext& probe) {
  const InferRequest plain = probe.plain();
  const auto& declared = probe.model().metadata.inputs;
  if (declared.size() != 1 || declared[0].datatype == DataType::kBytes || !plain.parameters.empty())
    probe.does_not_apply("a raw request needs a model that declares one input of a fixed-size datatype");
  InferRequest request{.model = plain.model, .version = plain.version, .inputs = plain.inputs};
  Tensor& input = request.inputs.front();
  if (!input.bytes.empty() && matches(declared[0].shape, input.shape) && !input.shape.empty() &&
      declared[0].shape[0] == kAnySize)
    input.bytes.resize(input.bytes.size() / std::exchange(input.shape[0], 1));
  const RawRest handwritten{
      .method = "POST",
      .path = path_of({Action::kInfer, request.model, request.version}),
      .headers = {{"Content-Type", "application/octet-stream"}, {std::string(kJsonLengthHeader), "0"}},
      .body = input.bytes};
  probe.accept({.request = request, .optional_part = "a single row", .if_refused = "binary.input"});
  probe.accept({.request = request,
                .handwritten = handwritten,
                .optional_part = std::ranges::count(declared[0].shape, kAnySize) > 1
                                     ? "a raw request with two variable sizes"
                                     : "",
                .if_changed = probe.rule(),
                .leeway = {.any_shape = true}});
}

ProbeContext::Script raw_datatype(DataType datatype) {
  return [datatype](ProbeContext& probe) {
    InferRequest request = probe.plain();
    if (probe.model().takes_any_tensors())
      request.inputs.front() = ordinary_tensor(request.inputs.front().name, datatype, {2, 3});
    const bool sent = std::ranges::count(request.inputs, datatype, &Tensor::datatype) > 0;
    probe.accept({.request = request,
                  .optional_part = probe.model().sample ? "another datatype than the sample's" : "",
                  .if_refused = sent ? probe.rule() : RuleId("grpc.raw-input")});
  };
}

}  // namespace

void require_not_busy_for_good(ProbeContext& probe) {
  probe.fail_if_busy_for_good(probe.send_unchecked(probe.plain(), transport::Patience::kLong));
}

RuleId rule_for_refusal(std::span<const Tensor> inputs, Wire wire) {
  if (wire == Wire::kRestJson) return "echo.exact";
  if (wire == Wire::kRestBinary) return "binary.input";
  if (wire == Wire::kGrpcTyped) return "grpc.typed-input";
  if (std::ranges::count(inputs, DataType::kBytes, &Tensor::datatype) > 0) return "grpc.raw-encoding";
  if (std::ranges::count(inputs, DataType::kFp16, &Tensor::datatype) > 0) return "grpc.fp16-raw";
  return "grpc.raw-input";
}

void add_form_probes(Probes& probes) {
  const std::vector json{Wire::kRestJson};
  probes.insert(
      probes.end(),
      {
          {"infer.ok", "plain", transport::kEveryForm, plain_form},
          {"tensor.flat-input", "plain", json, plain_form},
          {"grpc.typed-input", "plain", {Wire::kGrpcTyped}, plain_form},
          {"grpc.raw-input", "plain", {Wire::kGrpcRaw}, plain_form},
          {"binary.input", "plain", kBinary, plain_form},
          {"tensor.nested-input", "plain", json, nested_plain},
          {"tensor.nested-input", "three-dimensions", json, nested_tensor(DataType::kInt32, {2, 3, 2})},
          {"tensor.nested-input", "text", json, nested_tensor(DataType::kBytes, {2, 3})},
          {"grpc.fp16-raw", "FP16", {Wire::kGrpcRaw}, raw_datatype(DataType::kFp16)},
          {"grpc.raw-encoding", "BYTES", {Wire::kGrpcRaw}, raw_datatype(DataType::kBytes)},
          {"binary.input", "beside-json", kBinary, mixed_inputs},
          {"binary.output", "by-name", kBinary, named_binary_outputs},
          {"binary.output-default", "all", kBinary, default_binary_outputs},
          {"binary.output-default", "one-kept-as-json", kBinary, one_output_kept_as_json},
          {"binary.output-default", "named-outputs", kBinary, named_outputs_keep_the_default},
          {"binary.encoding", "json-in", kBinary, half_binary(Wire::kRestJson)},
          {"binary.encoding", "json-out", kBinary, half_binary(Wire::kRestBinary)},
          {"binary.raw-request", "one-row", kBinary, raw_request},
      });
}

}  // namespace oipcheck::conformance
