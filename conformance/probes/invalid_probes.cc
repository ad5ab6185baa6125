// A client's mistakes. None asks the server for much memory or work.

#include <cmath>

#include "conformance/probes/handwritten_requests.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

using InvalidRequest = std::function<Request(ProbeContext&)>;

// On the same connection, which a server that stopped reading too early has left in disorder.
void expect_still_serving(ProbeContext& probe, std::string_view what, RuleId rule) {
  if (!probe.model().works(probe.wire())) return;
  const transport::Reply next = probe.send_unchecked(probe.plain());
  if (!next.succeeded() && next.on_rest() && next.outcome != transport::Outcome::kTimeout &&
      probe.send_unchecked(probe.plain()).succeeded())
    rule = "http.keep-alive";
  probe.require(rule, next.succeeded(), next,
                fmt::format("after {}, a valid request got {}", what, describe(next)));
}

// `rule` is the one that taking the request would break.
ProbeContext::Script refused(const std::string& what, const InvalidRequest& mistake,
                             RuleId rule = "infer.rejects-invalid") {
  return [=](ProbeContext& probe) {
    const Request request = mistake(probe);
    const bool was_live =
        transport::says_yes(probe.send_unchecked(transport::request_for({Action::kLive}, probe.transport())));
    probe.expect_refusal(request, what, rule);
    expect_still_serving(probe, what, "infer.rejects-invalid");
    if (!was_live) return;
    const transport::Reply live =
        probe.send_unchecked(transport::request_for({Action::kLive}, probe.transport()));
    probe.require("infer.rejects-invalid", transport::says_yes(live), live,
                  fmt::format("after {}, the server is no longer live", what));
  };
}

Request absent_model_metadata(ProbeContext& probe) {
  Route route = probe.route(Action::kModelMetadata);
  if (!probe.send_unchecked(transport::request_for(route, probe.transport())).succeeded())
    probe.skip("metadata fails for the model itself");
  route.model = kAbsentModel;
  return transport::request_for(route, probe.transport());
}

Request absent_model_infer(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.model += kAbsentSuffix;
  return request;
}

// Digits, since some servers route nothing else.
std::string absent_version(ProbeContext& probe) {
  const auto& versions = probe.model().metadata.versions;
  if (versions.empty()) probe.does_not_apply("the metadata lists no versions");
  const Route listed{Action::kModelMetadata, probe.model().name, versions.back()};
  if (!probe.send_unchecked(transport::request_for(listed, probe.transport())).succeeded())
    probe.skip("a listed version fails as well");
  std::string version = kAbsentVersion;
  while (std::ranges::count(versions, version) > 0) version += '1';
  return version;
}

Request absent_version_metadata(ProbeContext& probe) {
  return transport::request_for({Action::kModelMetadata, probe.model().name, absent_version(probe)},
                                probe.transport());
}

Request absent_version_infer(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.version = absent_version(probe);
  return request;
}

InvalidRequest edited_json(const JsonEdit& edit) {
  return [edit](ProbeContext& probe) { return handwritten_rest(probe.plain(), probe.wire(), edit); };
}

// Protobuf cannot tell no inputs from an empty list, which a model that declares none may take.
Request no_inputs(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.inputs.clear();
  if (probe.transport() == Transport::kRest)
    return handwritten_rest(request, probe.wire(), [](std::string& json) { json = "{}"; });
  if (probe.model().metadata.inputs.empty()) probe.does_not_apply("the model declares no inputs");
  return request;
}

InvalidRequest wrong_count(std::int64_t change) {
  return [change](ProbeContext& probe) {
    if (change < 0 && probe.plain().inputs.front().bytes.empty())
      probe.does_not_apply("the first input is empty");
    return miscounted(probe.plain(), probe.wire(), 0, change);
  };
}

// With `factor` times the elements. A server may cut the data to fit, or repeat or stretch it.
InvalidRequest last_input_times(double factor) {
  return [factor](ProbeContext& probe) {
    const InferRequest request = probe.plain();
    const auto count = static_cast<std::int64_t>(*element_count(request.inputs.back().shape));
    const std::int64_t sent = std::max<std::int64_t>(1, std::llround(factor * static_cast<double>(count)));
    if (sent == count || count == 0) probe.does_not_apply("the last input has too few elements for that");
    return miscounted(request, probe.wire(), request.inputs.size() - 1, sent - count);
  };
}

// Whether the server takes or refuses each is left to the other rules.
void survives_mistakes(ProbeContext& probe) {
  const InferRequest plain = probe.plain();
  for (const Mistake& mistake : mistakes_in(plain, probe.model(), probe.wire())) {
    probe.send_unchecked(mistake.request);
    // The first try may only meet a connection that the mistake has spoilt.
    transport::Reply next = probe.send_unchecked(plain);
    if (!next.succeeded() && next.outcome != transport::Outcome::kTimeout) next = probe.send_unchecked(plain);
    probe.require(probe.rule(), next.succeeded(), next,
                  fmt::format("after a request with {}, a valid one got {}", mistake.what, describe(next)));
  }
}

Request no_contents(ProbeContext& probe) {
  if (probe.plain().inputs.front().bytes.empty()) probe.does_not_apply("the first input is empty");
  return without_contents(probe.plain());
}

Request negative_size(ProbeContext& probe) {
  const InferRequest request = probe.plain();
  Shape shape = request.inputs.front().shape;
  if (shape.empty()) probe.does_not_apply("the first input is a scalar");
  shape.back() = -1;
  return misdeclared(request, probe.wire(), std::string(name_of(request.inputs.front().datatype)), shape);
}

Request unknown_datatype(ProbeContext& probe) {
  return misdeclared(probe.plain(), probe.wire(), "FP33", probe.plain().inputs.front().shape);
}

Request unknown_output(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.outputs = {{"oipcheck-no-such-output"}};
  return request;
}

Request binary_cut_short(ProbeContext& probe) {
  if (probe.plain().inputs.back().bytes.empty()) probe.does_not_apply("the last input is empty");
  RawRest handwritten = handwritten_rest(probe.plain(), probe.wire());
  handwritten.body.pop_back();
  return handwritten;
}

Request header_past_the_end(ProbeContext& probe) {
  RawRest handwritten = handwritten_rest(probe.plain(), probe.wire());
  handwritten.headers.back().second = std::to_string(handwritten.body.size() + 1);
  return handwritten;
}

}  // namespace

void add_invalid_probes(Probes& probes) {
  const std::vector json{Wire::kRestJson};
  const std::vector binary{Wire::kRestBinary};
  const ProbeContext::Script absent_metadata =
      refused("a metadata call for an unknown model", absent_model_metadata, "model.unknown");
  const ProbeContext::Script absent_infer =
      refused("a request for an unknown model", absent_model_infer, "model.unknown");
  const ProbeContext::Script cut_off =
      refused("JSON that is cut off", edited_json([](std::string& text) { text.pop_back(); }));
  const ProbeContext::Script too_few =
      refused("an input with an element too few", wrong_count(-1), "tensor.input-count");
  probes.insert(
      probes.end(),
      {
          {"model.unknown", "metadata", transport::kEachTransport, absent_metadata, false},
          {"model.unknown", "infer", transport::kEveryForm, absent_infer},
          {"version.unknown", "metadata", transport::kEachTransport,
           refused("a metadata call for an unknown version", absent_version_metadata, "version.unknown")},
          {"version.unknown", "infer", transport::kEveryForm,
           refused("a request for an unknown version", absent_version_infer, "version.unknown")},
          {"error.status", "unknown-model-metadata", transport::kEachTransport, absent_metadata, false},
          {"error.status", "unknown-model", transport::kEachTransport, absent_infer},
          {"error.body", "unknown-model-metadata", json, absent_metadata, false},
          {"error.body", "unknown-model", json, absent_infer},
          {"error.body", "json-cut-off", json, cut_off},
          {"error.client-fault", "unknown-model", transport::kEachTransport, absent_infer},
          {"error.client-fault", "too-few-elements", transport::kEachTransport, too_few},
          {"grpc.rejects-mixing",
           "raw-and-typed",
           {Wire::kGrpcTyped},
           refused(
               "a request with both raw and typed contents",
               [](ProbeContext& probe) { return with_raw_and_typed_contents(probe.plain()); },
               "grpc.rejects-mixing")},
          {"infer.rejects-invalid", "json-cut-off", json, cut_off},
          {"infer.rejects-invalid", "empty-body", json,
           refused("an empty body", edited_json([](std::string& text) { text.clear(); }))},
          {"infer.rejects-invalid", "not-an-object", json,
           refused("a JSON array", edited_json([](std::string& text) { text = "[1]"; }))},
          {"infer.rejects-invalid", "no-inputs", transport::kEachTransport,
           refused("a request with no inputs", no_inputs)},
          {"infer.rejects-invalid", "unknown-output", transport::kEveryForm,
           refused("a request for an unknown output", unknown_output)},
          {"infer.rejects-invalid", "unknown-datatype", transport::kEveryForm,
           refused("an unknown datatype", unknown_datatype)},
          {"infer.rejects-invalid", "too-many-elements", transport::kEveryForm,
           refused("an input with an element too many", wrong_count(1), "tensor.input-count")},
          {"infer.rejects-invalid", "too-few-elements", transport::kEveryForm, too_few},
          {"infer.rejects-invalid", "negative-size", transport::kEveryForm,
           refused("a size of -1", negative_size)},
          {"infer.rejects-invalid", "binary-cut-short", binary,
           refused("binary data that is a byte short", binary_cut_short)},
          {"infer.rejects-invalid", "header-past-the-end", binary,
           refused("a JSON length past the end of the body", header_past_the_end)},
          {"tensor.input-count", "twice-as-many", transport::kEveryForm,
           refused("an input with twice its elements", last_input_times(2), "tensor.input-count")},
          {"tensor.input-count", "half-as-many", transport::kEveryForm,
           refused("an input with half of its elements", last_input_times(0.5), "tensor.input-count")},
          {"tensor.input-count", "only-one", transport::kEveryForm,
           refused("an input with only one of its elements", last_input_times(0), "tensor.input-count")},
          {"tensor.input-count",
           "no-contents",
           {Wire::kGrpcTyped},
           refused("an input with no contents", no_contents, "tensor.input-count")},
          {"server.survives", "each-mistake", kOneFormEach, survives_mistakes},
      });
}

}  // namespace oipcheck::conformance
