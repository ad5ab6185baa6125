// A client's mistakes. None asks the server for much memory or work.
#include "conformance/probes/drafts.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

using Mistake = std::function<Request(Trial&)>;

// On the same connection, which a server that stopped reading too early has left in disorder.
void expect_still_serving(Trial& trial, std::string_view what, RuleId rule) {
  if (!trial.subject().works(trial.wire())) return;
  const Reply next = trial.send_unchecked(trial.plain());
  trial.require(rule, next.succeeded(), next,
                fmt::format("after {}, a valid request got {}", what, describe(next)));
}

// `rule` is the one that taking the request would break.
Trial::Script refused(const std::string& what, const Mistake& mistake,
                      RuleId rule = "infer.rejects-invalid") {
  return [=](Trial& trial) {
    const Request request = mistake(trial);
    const bool was_live = says_yes(trial.send_unchecked(request_for({Action::kLive}, trial.transport())));
    trial.expect_refusal(request, what, rule);
    expect_still_serving(trial, what, "infer.rejects-invalid");
    if (!was_live) return;
    const Reply live = trial.send_unchecked(request_for({Action::kLive}, trial.transport()));
    trial.require("infer.rejects-invalid", says_yes(live), live,
                  fmt::format("after {}, the server is no longer live", what));
  };
}

Request absent_model_metadata(Trial& trial) {
  Route route = trial.route(Action::kModelMetadata);
  if (!trial.send_unchecked(request_for(route, trial.transport())).succeeded())
    trial.skip("metadata fails for the model itself");
  route.model = kAbsentModel;
  return request_for(route, trial.transport());
}

Request absent_model_infer(Trial& trial) {
  InferRequest request = trial.plain();
  request.model += kAbsentSuffix;
  return request;
}

// Digits, since some servers route nothing else.
std::string absent_version(Trial& trial) {
  const auto& versions = trial.subject().metadata.versions;
  if (versions.empty()) trial.does_not_apply("the metadata lists no versions");
  const Route listed{Action::kModelMetadata, trial.subject().name, versions.back()};
  if (!trial.send_unchecked(request_for(listed, trial.transport())).succeeded())
    trial.skip("a listed version fails as well");
  std::string version = kAbsentVersion;
  while (std::ranges::count(versions, version) > 0) version += '1';
  return version;
}

Request absent_version_metadata(Trial& trial) {
  return request_for({Action::kModelMetadata, trial.subject().name, absent_version(trial)},
                     trial.transport());
}

Request absent_version_infer(Trial& trial) {
  InferRequest request = trial.plain();
  request.version = absent_version(trial);
  return request;
}

Mistake edited_json(const JsonEdit& edit) {
  return [edit](Trial& trial) { return rest_draft(trial.plain(), trial.wire(), edit); };
}

// Protobuf cannot tell no inputs from an empty list, which a model that declares none may take.
Request no_inputs(Trial& trial) {
  InferRequest request = trial.plain();
  request.inputs.clear();
  if (trial.transport() == Transport::kRest)
    return rest_draft(request, trial.wire(), [](std::string& json) { json = "{}"; });
  if (trial.subject().metadata.inputs.empty()) trial.does_not_apply("the model declares no inputs");
  return request;
}

Mistake wrong_count(std::int64_t change) {
  return [change](Trial& trial) {
    InferRequest request = trial.plain();
    const Tensor first = request.inputs.front();
    const std::int64_t count = static_cast<std::int64_t>(*element_count(first.shape)) + change;
    if (count < 0) trial.does_not_apply("the first input is empty");
    request.inputs.front() = ordinary_tensor(first.name, first.datatype, {count});
    request.inputs.front().parameters = first.parameters;
    return misdeclared(request, trial.wire(), std::string(name_of(first.datatype)), first.shape);
  };
}

Request negative_size(Trial& trial) {
  const InferRequest request = trial.plain();
  Shape shape = request.inputs.front().shape;
  if (shape.empty()) trial.does_not_apply("the first input is a scalar");
  shape.back() = -1;
  return misdeclared(request, trial.wire(), std::string(name_of(request.inputs.front().datatype)), shape);
}

Request unknown_datatype(Trial& trial) {
  return misdeclared(trial.plain(), trial.wire(), "FP33", trial.plain().inputs.front().shape);
}

Request unknown_output(Trial& trial) {
  InferRequest request = trial.plain();
  request.outputs = {{"oipcheck-no-such-output"}};
  return request;
}

Request binary_cut_short(Trial& trial) {
  if (trial.plain().inputs.back().bytes.empty()) trial.does_not_apply("the last input is empty");
  RawRest draft = rest_draft(trial.plain(), trial.wire());
  draft.body.pop_back();
  return draft;
}

Request header_past_the_end(Trial& trial) {
  RawRest draft = rest_draft(trial.plain(), trial.wire());
  draft.headers.back().second = std::to_string(draft.body.size() + 1);
  return draft;
}

}  // namespace

void add_invalid_probes(Probes& probes) {
  const std::vector json{Wire::kRestJson};
  const std::vector binary{Wire::kRestBinary};
  const Trial::Script absent_metadata =
      refused("a metadata call for an unknown model", absent_model_metadata, "model.unknown");
  const Trial::Script absent_infer =
      refused("a request for an unknown model", absent_model_infer, "model.unknown");
  const Trial::Script cut_off =
      refused("JSON that is cut off", edited_json([](std::string& text) { text.pop_back(); }));
  const Trial::Script too_few = refused("an input with an element too few", wrong_count(-1));
  probes.insert(
      probes.end(),
      {
          {"model.unknown", "metadata", kEachTransport, absent_metadata, false},
          {"model.unknown", "infer", kEveryForm, absent_infer},
          {"version.unknown", "metadata", kEachTransport,
           refused("a metadata call for an unknown version", absent_version_metadata, "version.unknown")},
          {"version.unknown", "infer", kEveryForm,
           refused("a request for an unknown version", absent_version_infer, "version.unknown")},
          {"error.status", "unknown-model-metadata", kEachTransport, absent_metadata, false},
          {"error.status", "unknown-model", kEachTransport, absent_infer},
          {"error.body", "unknown-model-metadata", json, absent_metadata, false},
          {"error.body", "unknown-model", json, absent_infer},
          {"error.body", "json-cut-off", json, cut_off},
          {"error.client-fault", "unknown-model", kEachTransport, absent_infer},
          {"error.client-fault", "too-few-elements", kEachTransport, too_few},
          {"grpc.rejects-mixing",
           "raw-and-typed",
           {Wire::kGrpcTyped},
           refused(
               "a request with both raw and typed contents",
               [](Trial& trial) { return with_raw_and_typed_contents(trial.plain()); },
               "grpc.rejects-mixing")},
          {"infer.rejects-invalid", "json-cut-off", json, cut_off},
          {"infer.rejects-invalid", "empty-body", json,
           refused("an empty body", edited_json([](std::string& text) { text.clear(); }))},
          {"infer.rejects-invalid", "not-an-object", json,
           refused("a JSON array", edited_json([](std::string& text) { text = "[1]"; }))},
          {"infer.rejects-invalid", "no-inputs", kEachTransport,
           refused("a request with no inputs", no_inputs)},
          {"infer.rejects-invalid", "unknown-output", kEveryForm,
           refused("a request for an unknown output", unknown_output)},
          {"infer.rejects-invalid", "unknown-datatype", kEveryForm,
           refused("an unknown datatype", unknown_datatype)},
          {"infer.rejects-invalid", "too-many-elements", kEveryForm,
           refused("an input with an element too many", wrong_count(1))},
          {"infer.rejects-invalid", "too-few-elements", kEveryForm, too_few},
          {"infer.rejects-invalid", "negative-size", kEveryForm, refused("a size of -1", negative_size)},
          {"infer.rejects-invalid", "binary-cut-short", binary,
           refused("binary data that is a byte short", binary_cut_short)},
          {"infer.rejects-invalid", "header-past-the-end", binary,
           refused("a JSON length past the end of the body", header_past_the_end)},
      });
}

}  // namespace oipcheck
