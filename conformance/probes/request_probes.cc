// What a client may choose around its tensors: ids, parameters and the spelling of JSON.
#include <limits>

#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

using namespace std::string_literals;

const std::vector kJson{Wire::kRestJson};

void plain_reply(ProbeContext& probe) { probe.accept({.request = probe.plain(), .if_refused = "infer.ok"}); }

// A server may limit an unusual id, but must not change one that it takes.
ProbeContext::Script id_echo(const std::string& id, bool unusual = false) {
  return [=](ProbeContext& probe) {
    ValidRequest valid{.request = probe.plain(), .optional_part = unusual ? "an unusual id" : ""};
    valid.request.id = id;
    probe.accept(valid);
  };
}

void id_beside_outputs(ProbeContext& probe) {
  InferRequest request = naming_all_outputs(probe);
  request.id = "with-outputs";
  probe.accept({.request = request, .if_refused = "infer.outputs-requested"});
}

void escaped_id(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.id = "a/b\"c";
  probe.accept({request, handwritten_rest(request, probe.wire(), [](std::string& json) {
                  replace_first(json, R"("id":"a/b\"c")", R"("\u0069d":"\u0061\/b\u0022c")");
                })});
}

// The sample's parameters stay, since they may be the model's own demand.
void bare_request(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.id.clear();
  request.outputs.clear();
  probe.accept({request});
}

ProbeContext::Script rows(std::int64_t count) {
  return [count](ProbeContext& probe) {
    InferRequest request = probe.plain();
    const auto inputs = inputs_from(probe.model().metadata.inputs, {count, 3});
    if (probe.model().sample || !inputs.ok() || inputs->empty() ||
        inputs->front().shape == request.inputs.front().shape)
      probe.does_not_apply("the metadata allows no such shape");
    request.inputs = *inputs;
    // A model may take only some values, as BERT does for its token types. It has taken the plain request's.
    for (Tensor& input : request.inputs) {
      const Tensor* const taken = find_named(probe.model().plain->inputs, input.name);
      if (probe.model().echo || input.datatype == DataType::kBytes || taken == nullptr ||
          taken->bytes.empty())
        continue;
      for (std::size_t i = 0; i < input.bytes.size(); ++i)
        input.bytes[i] = taken->bytes[i % taken->bytes.size()];
    }
    probe.accept({.request = request, .optional_part = "another batch size", .if_refused = "infer.ok"});
  };
}

enum class Owner : std::uint8_t { kRequest, kInput, kOutput };

ProbeContext::Script unknown_parameters(Owner owner) {
  return [owner](ProbeContext& probe) {
    const Parameters unknown{{"oipcheck_text", "é \"quoted\""s},
                             {"oipcheck_empty", ""s},
                             {"oipcheck_flag", false},
                             {"oipcheck_low", std::numeric_limits<std::int64_t>::min()},
                             {"oipcheck_high", std::numeric_limits<std::int64_t>::max()}};
    InferRequest request = owner == Owner::kOutput ? naming_all_outputs(probe) : probe.plain();
    if (owner == Owner::kOutput) {
      if (request.outputs.empty()) probe.does_not_apply("the model has no outputs");
      probe.accept({.request = request, .if_refused = "infer.outputs-requested"});
    }
    Parameters& parameters = owner == Owner::kRequest ? request.parameters
                             : owner == Owner::kInput ? request.inputs.front().parameters
                                                      : request.outputs.front().parameters;
    parameters.insert(unknown.begin(), unknown.end());
    probe.accept({request});
  };
}

// An id may be a uint64, and a temperature is a float.
ProbeContext::Script number_parameter(const Parameter& number) {
  return [number](ProbeContext& probe) {
    InferRequest request = probe.plain();
    request.parameters["oipcheck_text"] = "text"s;
    if (!probe.send_unchecked(request).succeeded())
      probe.skip("the server refuses any parameter that it does not know");
    request.parameters["oipcheck_number"] = number;
    probe.accept({request});
  };
}

void empty_parameters(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  probe.accept({request, handwritten_rest(request, probe.wire(), [&](std::string& json) {
                  if (request.parameters.empty())
                    replace_first(json, R"("inputs":[)", R"("parameters":{},"inputs":[)");
                  if (request.inputs.front().parameters.empty())
                    replace_first(json, R"("inputs":[{)", R"("inputs":[{"parameters":{},)");
                })});
}

void spaced_json(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  probe.accept({request, handwritten_rest(request, probe.wire(), [](std::string& json) {
                  replace_first(json, R"("inputs":[)", "\"inputs\" :\t[\r\n");
                  json = "\n " + json + " \n";
                })});
}

void members_reversed(ProbeContext& probe) {
  probe.accept({probe.plain(), with_members_reversed(probe.plain())});
}

ProbeContext::Script content_type(const std::optional<std::string>& type) {
  return [type](ProbeContext& probe) {
    const InferRequest request = probe.plain();
    RawRest handwritten = handwritten_rest(request, probe.wire());
    handwritten.headers.erase(handwritten.headers.begin());
    if (type) handwritten.headers.emplace_back("Content-Type", *type);
    probe.accept({request, handwritten});
  };
}

}  // namespace

void add_request_probes(Probes& probes) {
  for (const RuleId rule : std::initializer_list<RuleId>{
           "infer.envelope", "infer.model-name", "infer.outputs-default", "infer.output-fields",
           "infer.matches-metadata", "tensor.count", "dtype.known"})
    probes.push_back({rule, "plain", transport::kEveryForm, plain_reply});
  probes.insert(
      probes.end(),
      {
          {"params.scalar", "plain", kJson, plain_reply},
          {"tensor.json-kind", "plain", kJson, plain_reply},
          {"grpc.typed-field", "plain", {Wire::kGrpcTyped}, plain_reply},
          {"grpc.raw-layout", "plain", {Wire::kGrpcRaw}, plain_reply},
          {"grpc.no-mixing", "plain", {Wire::kGrpcRaw}, plain_reply},
          {"grpc.raw-reply", "plain", {Wire::kGrpcRaw}, plain_reply},
          {"infer.ok", "spaced-json", {Wire::kRestJson, Wire::kRestBinary}, spaced_json},
          {"infer.ok", "members-reversed", kJson, members_reversed},
          {"tensor.count", "one-row", transport::kEveryForm, rows(1)},
          {"tensor.count", "three-rows", transport::kEveryForm, rows(3)},
          {"infer.id-echo", "plain", transport::kEveryForm, id_echo("Request-1")},
          {"infer.id-echo", "digits", transport::kEveryForm, id_echo("0042")},
          {"infer.id-echo", "punctuation", transport::kEveryForm, id_echo(R"(a"b\c'%s%41+{}<&>)")},
          {"infer.id-echo", "beside-outputs", transport::kEveryForm, id_beside_outputs},
          {"infer.id-echo", "escaped", kJson, escaped_id},
          {"infer.id-echo", "unicode", transport::kEveryForm, id_echo("é e\u0301 請求 😀", true)},
          {"infer.id-echo", "spaces", transport::kEveryForm, id_echo(" padded  ", true)},
          {"infer.id-echo", "long", transport::kEveryForm, id_echo(std::string(5000, 'x') + "end", true)},
          {"infer.id-echo", "control-characters", transport::kEveryForm, id_echo("a\tb\nc", true)},
          {"infer.id-echo", "nul", transport::kEveryForm, id_echo("a\0b"s, true)},
          {"infer.optional-fields", "bare", transport::kEveryForm, bare_request},
          {"params.unknown-ok", "on-the-request", transport::kEveryForm, unknown_parameters(Owner::kRequest)},
          {"params.unknown-ok", "on-an-input", transport::kEveryForm, unknown_parameters(Owner::kInput)},
          {"params.unknown-ok", "on-an-output", transport::kEveryForm, unknown_parameters(Owner::kOutput)},
          {"params.unknown-ok", "empty", kJson, empty_parameters},
          {"params.numbers", "float", transport::kEveryForm, number_parameter(0.75)},
          {"params.numbers", "uint64", transport::kEveryForm,
           number_parameter(std::numeric_limits<std::uint64_t>::max())},
          {"http.content-type", "none", {Wire::kRestJson, Wire::kRestBinary}, content_type(std::nullopt)},
          {"http.content-type", "with-charset", kJson, content_type("application/json; charset=utf-8")},
      });
}

}  // namespace oipcheck::conformance
