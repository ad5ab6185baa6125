// What a client may choose around its tensors: ids, parameters and the spelling of JSON.
#include <limits>

#include "conformance/probes/drafts.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

using namespace std::string_literals;

const std::vector kJson{Wire::kRestJson};

void plain_reply(Trial& trial) { trial.accept({.request = trial.plain(), .if_refused = "infer.ok"}); }

// A server may limit an unusual id, but must not change one that it takes.
Trial::Script id_echo(const std::string& id, bool unusual = false) {
  return [=](Trial& trial) {
    Attempt attempt{.request = trial.plain(), .optional_part = unusual ? "an unusual id" : ""};
    attempt.request.id = id;
    trial.accept(attempt);
  };
}

void id_beside_outputs(Trial& trial) {
  InferRequest request = naming_all_outputs(trial);
  request.id = "with-outputs";
  trial.accept({.request = request, .if_refused = "infer.outputs-requested"});
}

void escaped_id(Trial& trial) {
  InferRequest request = trial.plain();
  request.id = "a/b\"c";
  trial.accept({request, rest_draft(request, trial.wire(), [](std::string& json) {
                  replace_first(json, R"("id":"a/b\"c")", R"("\u0069d":"\u0061\/b\u0022c")");
                })});
}

// The sample's parameters stay, since they may be the model's own demand.
void bare_request(Trial& trial) {
  InferRequest request = trial.plain();
  request.id.clear();
  request.outputs.clear();
  trial.accept({request});
}

Trial::Script rows(std::int64_t count) {
  return [count](Trial& trial) {
    InferRequest request = trial.plain();
    const auto inputs = inputs_from(trial.subject().metadata.inputs, {count, 3});
    if (trial.subject().sample || !inputs.ok() || inputs->empty() ||
        inputs->front().shape == request.inputs.front().shape)
      trial.does_not_apply("the metadata allows no such shape");
    request.inputs = *inputs;
    trial.accept({.request = request, .optional_part = "another batch size", .if_refused = "infer.ok"});
  };
}

enum class Owner : std::uint8_t { kRequest, kInput, kOutput };

Trial::Script unknown_parameters(Owner owner) {
  return [owner](Trial& trial) {
    const Parameters unknown{{"oipcheck_text", "é \"quoted\""s},
                             {"oipcheck_empty", ""s},
                             {"oipcheck_flag", false},
                             {"oipcheck_low", std::numeric_limits<std::int64_t>::min()},
                             {"oipcheck_high", std::numeric_limits<std::int64_t>::max()}};
    InferRequest request = owner == Owner::kOutput ? naming_all_outputs(trial) : trial.plain();
    if (owner == Owner::kOutput) {
      if (request.outputs.empty()) trial.does_not_apply("the model has no outputs");
      trial.accept({.request = request, .if_refused = "infer.outputs-requested"});
    }
    Parameters& parameters = owner == Owner::kRequest ? request.parameters
                             : owner == Owner::kInput ? request.inputs.front().parameters
                                                      : request.outputs.front().parameters;
    parameters.insert(unknown.begin(), unknown.end());
    trial.accept({request});
  };
}

void empty_parameters(Trial& trial) {
  const InferRequest request = trial.plain();
  trial.accept({request, rest_draft(request, trial.wire(), [&](std::string& json) {
                  if (request.parameters.empty())
                    replace_first(json, R"("inputs":[)", R"("parameters":{},"inputs":[)");
                  if (request.inputs.front().parameters.empty())
                    replace_first(json, R"("inputs":[{)", R"("inputs":[{"parameters":{},)");
                })});
}

void spaced_json(Trial& trial) {
  const InferRequest request = trial.plain();
  trial.accept({request, rest_draft(request, trial.wire(), [](std::string& json) {
                  replace_first(json, R"("inputs":[)", "\"inputs\" :\t[\r\n");
                  json = "\n " + json + " \n";
                })});
}

void members_reversed(Trial& trial) { trial.accept({trial.plain(), with_members_reversed(trial.plain())}); }

Trial::Script content_type(const std::optional<std::string>& type) {
  return [type](Trial& trial) {
    const InferRequest request = trial.plain();
    RawRest draft = rest_draft(request, trial.wire());
    draft.headers.erase(draft.headers.begin());
    if (type) draft.headers.emplace_back("Content-Type", *type);
    trial.accept({request, draft});
  };
}

}  // namespace

void add_request_probes(Probes& probes) {
  for (const RuleId rule : std::initializer_list<RuleId>{
           "infer.envelope", "infer.model-name", "infer.outputs-default", "infer.output-fields",
           "infer.matches-metadata", "tensor.count", "dtype.known"})
    probes.push_back({rule, "plain", kEveryForm, plain_reply});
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
          {"tensor.count", "one-row", kEveryForm, rows(1)},
          {"tensor.count", "three-rows", kEveryForm, rows(3)},
          {"infer.id-echo", "plain", kEveryForm, id_echo("Request-1")},
          {"infer.id-echo", "digits", kEveryForm, id_echo("0042")},
          {"infer.id-echo", "punctuation", kEveryForm, id_echo(R"(a"b\c'%s%41+{}<&>)")},
          {"infer.id-echo", "beside-outputs", kEveryForm, id_beside_outputs},
          {"infer.id-echo", "escaped", kJson, escaped_id},
          {"infer.id-echo", "unicode", kEveryForm, id_echo("é e\u0301 請求 😀", true)},
          {"infer.id-echo", "spaces", kEveryForm, id_echo(" padded  ", true)},
          {"infer.id-echo", "long", kEveryForm, id_echo(std::string(5000, 'x') + "end", true)},
          {"infer.id-echo", "control-characters", kEveryForm, id_echo("a\tb\nc", true)},
          {"infer.id-echo", "nul", kEveryForm, id_echo("a\0b"s, true)},
          {"infer.optional-fields", "bare", kEveryForm, bare_request},
          {"params.unknown-ok", "on-the-request", kEveryForm, unknown_parameters(Owner::kRequest)},
          {"params.unknown-ok", "on-an-input", kEveryForm, unknown_parameters(Owner::kInput)},
          {"params.unknown-ok", "on-an-output", kEveryForm, unknown_parameters(Owner::kOutput)},
          {"params.unknown-ok", "empty", kJson, empty_parameters},
          {"http.content-type", "none", {Wire::kRestJson, Wire::kRestBinary}, content_type(std::nullopt)},
          {"http.content-type", "with-charset", kJson, content_type("application/json; charset=utf-8")},
      });
}

}  // namespace oipcheck
