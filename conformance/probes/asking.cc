#include "conformance/probes/asking.h"

#include "conformance/probes/inputs.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

Answer ask_on_a_stream(ProbeContext& probe, InferRequest request, const std::string& owner) {
  if (request.id.empty()) request.id = "decoupled";
  for (int tries = 1;; ++tries) {
    const transport::StreamReply stream = probe.stream({&request, 1});
    require_an_answer(probe, stream.end, "stream.decoupled");
    Answer answer = answer_on_stream(probe, stream, 0, owner);
    if (!answer.reply->refused() || tries == kTriesOnAStream) return answer;
  }
}

Answer ask_once(ProbeContext& probe, const InferRequest& request, std::string owner, bool judges_refusal) {
  if (probe.model().is_decoupled()) return ask_on_a_stream(probe, request, owner);
  transport::Reply reply = probe.send_unchecked(request);
  require_an_answer(probe, reply, "infer.ok");
  if (judges_refusal || reply.succeeded()) reply = probe.check(std::move(reply));
  return answer_in(std::move(owner), std::move(reply));
}

}  // namespace

std::vector<InferRequest> requests_to_decoupled(ProbeContext& probe) {
  const ModelUnderTest& model = probe.model();
  if (!model.is_decoupled()) probe.does_not_apply("the model is not known to be decoupled");
  Result<std::vector<InferRequest>> requests = candidate_requests(model);
  if (!requests.ok()) probe.skip(Skip{requests.status().message(), Skip::Cause::kNeedsSample});
  const fixtures::WireSupport support = fixtures::wire_support_for(requests->front().inputs, probe.wire());
  if (support.level == fixtures::WireSupport::Level::kImpossible)
    probe.does_not_apply(fixtures::cannot_carry(probe.wire(), support));
  for (InferRequest& request : *requests) {
    request.model = model.name;
    if (!model.version.empty()) request.version = model.version;
    request.id = "decoupled";
  }
  return *std::move(requests);
}

Answer ask_model(ProbeContext& probe, const InferRequest& request, std::string owner) {
  return ask_once(probe, request, std::move(owner), /*judges_refusal=*/true);
}

Answer try_model(ProbeContext& probe, const InferRequest& request) {
  return ask_once(probe, request, "", /*judges_refusal=*/false);
}

void tell_model(ProbeContext& probe, const InferRequest& request) {
  if (probe.model().is_decoupled())
    return require_an_answer(probe, probe.stream({&request, 1}).end, "stream.decoupled");
  require_an_answer(probe, probe.send_unchecked(request), "infer.ok");
}

Answer answer_on_stream(ProbeContext& probe, const transport::StreamReply& stream, std::size_t position,
                        std::string owner) {
  std::vector<transport::Reply> responses = stream.by_request.at(position);
  const bool is_decoupled = probe.model().is_decoupled();
  for (transport::Reply& response : responses) {
    // Each of several responses may have any of the outputs.
    response.asked.inference->whole = !is_decoupled;
    if (response.succeeded()) response = probe.check(std::move(response));
  }
  if (!is_decoupled && responses.size() == 1)
    return answer_in(std::move(owner), std::move(responses.front()));
  if (is_decoupled || !stream.end.succeeded()) return answer_in(std::move(owner), responses, stream.end);
  transport::Reply miscounted = stream.end;
  miscounted.outcome = transport::Outcome::kGarbled;
  miscounted.message = count_of(responses.size(), "response");
  return answer_in(std::move(owner), std::move(miscounted));
}

void require_an_answer(ProbeContext& probe, const transport::Reply& reply, RuleId rule) {
  // The probes make larger requests than the user has, so the limit may be too low for them.
  if (reply.outcome == transport::Outcome::kTooLarge) probe.skip(reply.message);
  // A server with a limit on the size may close the connection rather than read the rest.
  constexpr std::size_t kLeastLimitBytes = std::size_t{16} << 10;
  if (reply.outcome == transport::Outcome::kDropped && reply.sent.body.size() > kLeastLimitBytes)
    probe.skip("the server drops the connection on a long request, as it may if it has a limit");
  if (reply.outcome == transport::Outcome::kTimeout && rule == RuleId("infer.ok") &&
      reply.sent.body.size() > kLeastLimitBytes)
    probe.skip("the model needs a longer --timeout for a long request");
  if (!reply.answered()) probe.fail(rule, {.message = describe(reply)}, reply);
}

std::vector<std::string> known_outputs(const ModelUnderTest& model, const Answer& answer) {
  std::vector<std::string> names;
  for (const Tensor& output : answer.reply->response->outputs) names.push_back(output.name);
  for (const TensorMetadata& output : model.served_metadata.outputs) {
    if (std::ranges::count(names, output.name) == 0) names.push_back(output.name);
  }
  return names;
}

}  // namespace oipcheck::conformance
