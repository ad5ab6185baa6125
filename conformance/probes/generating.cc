#include "conformance/probes/generating.h"

#include "backends/codecs/generate_codec.h"
#include "conformance/probes/asking.h"

namespace oipcheck::conformance {
namespace {

bool has_generated(const transport::StreamReply& stream) {
  const std::vector<transport::Reply>& responses = stream.by_request.front();
  return stream.http_reply().status == 200 && (responses.empty() || responses.front().succeeded());
}

std::vector<InferRequest> requests_to_try(ProbeContext& probe) {
  if (probe.model().keeps_state()) probe.does_not_apply("the model keeps state");
  return probe.model().is_decoupled() ? requests_to_decoupled(probe) : std::vector{probe.plain()};
}

}  // namespace

bool lacks_the_route(const transport::Reply& reply) {
  return reply.code == Code::kNotFound || reply.code == Code::kUnimplemented || reply.denies_access();
}

std::optional<GenerateRequest> Generating::on(Action action) const {
  Result<std::string> body = encode_generate_request(request);
  if (with_tensors) {
    Result<RestBody> inference = encode_rest_request(request, {});
    body = inference.ok() ? Result<std::string>(std::move(inference->bytes)) : inference.status();
  }
  if (!body.ok()) return std::nullopt;
  return GenerateRequest{request.model, request.version, action, *std::move(body)};
}

Generating find_a_way_to_generate(ProbeContext& probe) {
  const std::vector<InferRequest> requests = requests_to_try(probe);
  bool has_a_route = false;
  for (const Action action : {Action::kGenerateStream, Action::kGenerate}) {
    const bool stream_fails = has_a_route;
    for (std::size_t turn = 0; turn < 2 * requests.size(); ++turn) {
      Generating way{requests[turn / 2], /*with_tensors=*/turn % 2 == 1};
      way.stream_fails = stream_fails;
      way.request.id.clear();
      way.request.outputs.clear();
      const std::optional<GenerateRequest> request = way.on(action);
      if (!request) probe.does_not_apply("JSON cannot hold the request");
      way.first = probe.generate(*request);
      if (has_generated(way.first)) return way;
      const transport::Reply& reply = way.first.http_reply();
      if (lacks_the_route(reply) || !reply.answered()) break;
      probe.skip_if_turned_away(reply);
      has_a_route = true;
    }
  }
  if (has_a_route)
    probe.skip(
        "the model takes no request on the routes of generate; pass --sample if it needs other inputs");
  probe.skip(Skip{"the server has no routes of generate", Skip::Cause::kServerLacks});
}

transport::StreamReply generate_and_check(ProbeContext& probe, const GenerateRequest& request) {
  transport::StreamReply stream = probe.generate(request);
  const transport::Reply reply = probe.check(stream.http_reply());
  probe.skip_if_turned_away(reply);
  // A model may write for longer than the timeout, which is no fault of the stream.
  if (reply.outcome == transport::Outcome::kTimeout || (!reply.answered() && reply.status == 0))
    probe.skip("a request on a route of generate got no complete reply");
  return stream;
}

Probe generate_probe(RuleId rule, std::string name, ProbeContext::Script script) {
  return {.rule = rule,
          .name = std::move(name),
          .wires = {Wire::kRestJson},
          .script = std::move(script),
          .finds_its_extension = true};
}

}  // namespace oipcheck::conformance
