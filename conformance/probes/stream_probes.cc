// ModelStreamInfer. MLServer has a method of that name with other messages, so it is tried only on a server's
// word, or if the survey has found Triton's.
#include "backends/tensor/extensions.h"
#include "conformance/probes/asking.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

transport::StreamReply stream_to_its_end(ProbeContext& probe, std::span<const InferRequest> requests) {
  transport::StreamReply reply = probe.stream(requests);
  probe.require(probe.rule(), reply.end.succeeded(), reply.end,
                "the stream ended with " + describe(reply.end));
  for (const transport::Reply& stray : reply.strays)
    probe.require(probe.rule(), false, stray, "a message on the stream has no request's id");
  return reply;
}

transport::Reply only_response(ProbeContext& probe, const transport::StreamReply& stream,
                               std::size_t position, const InferRequest& request) {
  const std::vector<transport::Reply>& messages = stream.by_request[position];
  probe.require(probe.rule(), messages.size() == 1, stream.end,
                fmt::format("request {} got {}", cite(request.id), count_of(messages.size(), "response")));
  return messages.front();
}

// A request that has met an error beside others is sent alone, in case the server sheds load.
transport::Reply response_alone(ProbeContext& probe, const InferRequest& request) {
  for (int tries = 1;; ++tries) {
    // A plain call has a status, and waits for a server that is busy.
    probe.skip_if_turned_away(probe.send_unchecked(request));
    transport::Reply response = only_response(probe, stream_to_its_end(probe, {&request, 1}), 0, request);
    if (!response.refused() || tries == kTriesOnAStream) return response;
  }
}

void three_requests(ProbeContext& probe) {
  // To a model that keeps state each is a whole sequence, and no more than two may be open.
  std::vector<InferRequest> requests(probe.model().keeps_state() ? 2 : 3, probe.plain());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    requests[i].id = fmt::format("streamed-{}", i);
    if (probe.model().keeps_state()) renew_sequence_id(requests[i]);
  }
  const transport::StreamReply stream = stream_to_its_end(probe, requests);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    transport::Reply response = only_response(probe, stream, i, requests[i]);
    if (response.refused()) response = response_alone(probe, requests[i]);
    probe.judge({.request = requests[i], .if_changed = probe.rule()}, probe.check(std::move(response)));
  }
}

void plain_call(ProbeContext& probe) {
  const transport::Reply reply = probe.send_unchecked(requests_to_decoupled(probe).front());
  probe.require(probe.rule(), reply.refused(), reply,
                "a decoupled model must refuse a plain call, but got " + describe(reply));
}

std::vector<transport::Reply> responses_of_decoupled(ProbeContext& probe, const Parameters& parameters) {
  for (InferRequest& request : requests_to_decoupled(probe)) {
    request.parameters.insert(parameters.begin(), parameters.end());
    transport::StreamReply reply;
    bool succeeded = false;
    for (int tries = 0; tries < kTriesOnAStream && !succeeded; ++tries) {
      reply = stream_to_its_end(probe, {&request, 1});
      succeeded = std::ranges::all_of(reply.by_request.front(), &transport::Reply::succeeded);
    }
    if (!succeeded) continue;
    std::vector<transport::Reply>& messages = reply.by_request.front();
    for (transport::Reply& message : messages) {
      // Each response may have any of the outputs.
      message.asked.inference->whole = false;
      message = probe.check(std::move(message));
      if (!message.response.ok()) probe.skip("a response cannot be read");
    }
    if (messages.empty() && !parameters.empty())
      probe.fail(probe.rule(), {.message = "no response came, not even a final one"}, reply.end);
    return std::move(messages);
  }
  probe.skip(kNoRequestWorks);
}

void final_flag(ProbeContext& probe) {
  const std::vector<transport::Reply> messages = responses_of_decoupled(probe, {{kWantsEmptyFinal, true}});
  for (const transport::Reply& message : messages) {
    const Result<bool> flag = flag_parameter(message.response->parameters, kFinalResponse);
    const bool last = &message == &messages.back();
    probe.require(probe.rule(), flag.ok() && *flag == last, message,
                  last ? fmt::format("the last response lacks {} true", kFinalResponse)
                       : "a response is marked final, but more follow");
  }
}

Probe if_it_streams(std::string_view extension, const Probe& probe) {
  Probe gated = if_advertised(extension, probe);
  gated.script = [always = probe.script, on_its_word = gated.script](ProbeContext& context) {
    (context.model().streams_unadvertised ? always : on_its_word)(context);
  };
  return gated;
}

}  // namespace

void add_stream_probes(Probes& probes) {
  const std::vector grpc{Wire::kGrpcTyped, Wire::kGrpcRaw};
  Probes own{
      if_it_streams(kSequenceExtension, {"stream.infer", "three-requests", grpc, three_requests}),
      if_it_streams(kConfigExtension, {"stream.decoupled", "plain-call", transport::kEveryForm, plain_call}),
      if_it_streams(kConfigExtension, {"stream.decoupled", "on-the-stream", grpc,
                                       [](ProbeContext& probe) { responses_of_decoupled(probe, {}); }}),
      if_it_streams(kConfigExtension, {"stream.final-flag", "asked-for", grpc, final_flag}),
  };
  for (Probe& probe : own) {
    probe.presupposes = {"stream.half-close"};
    probes.push_back(std::move(probe));
  }
}

}  // namespace oipcheck::conformance
