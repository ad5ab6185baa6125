// ModelStreamInfer. MLServer has a method of that name with other messages, so it is tried only on a server's
// word.
#include "backends/tensor/extensions.h"

#include <set>
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "fixtures/format/carriage.h"

namespace oipcheck {
namespace {

StreamReply stream_to_its_end(Trial& trial, std::span<const InferRequest> requests) {
  StreamReply reply = trial.stream(requests);
  trial.require(trial.rule(), reply.end.succeeded(), reply.end,
                "the stream ended with " + describe(reply.end));
  for (const Reply& stray : reply.strays)
    trial.require(trial.rule(), false, stray, "a message on the stream has no request's id");
  return reply;
}

// An error on a stream has no status, so it cannot be told from a busy server's. Only one that comes so many
// times in a row counts.
constexpr int kTriesOnAStream = 12;

void three_requests(Trial& trial) {
  std::vector<InferRequest> requests(3, trial.plain());
  for (std::size_t i = 0; i < requests.size(); ++i) requests[i].id = fmt::format("streamed-{}", i);
  std::set<std::size_t> unproven{0, 1, 2};
  for (int tries = 1; !unproven.empty(); ++tries) {
    const StreamReply reply = stream_to_its_end(trial, requests);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const std::vector<Reply>& messages = reply.by_request[i];
      trial.require(
          trial.rule(), messages.size() == 1, reply.end,
          fmt::format("request {} got {}", cite(requests[i].id), count_of(messages.size(), "response")));
      if (messages.front().refused()) {
        if (!unproven.contains(i)) continue;
        // A plain call has a status, and waits for a server that is busy.
        trial.skip_if_turned_away(trial.send_unchecked(requests[i]));
        if (tries < kTriesOnAStream) continue;
      }
      trial.judge({.request = requests[i], .if_changed = trial.rule()}, trial.check(messages.front()));
      unproven.erase(i);
    }
  }
}

// Those that the wire form can carry.
std::vector<InferRequest> requests_to_decoupled(Trial& trial) {
  if (!trial.subject().is_decoupled()) trial.does_not_apply("the model is not known to be decoupled");
  Result<std::vector<InferRequest>> requests = candidate_requests(trial.subject());
  if (!requests.ok()) trial.skip(Skip{requests.status().message(), Skip::Cause::kNeedsSample});
  if (const Carriage carriage = carriage_of(requests->front().inputs, trial.wire());
      carriage.level == Carriage::Level::kImpossible)
    trial.does_not_apply(cannot_carry(trial.wire(), carriage));
  for (InferRequest& request : *requests) {
    request.model = trial.subject().name;
    if (!trial.subject().version.empty()) request.version = trial.subject().version;
    request.id = "decoupled";
  }
  return *std::move(requests);
}

void plain_call(Trial& trial) {
  const Reply reply = trial.send_unchecked(requests_to_decoupled(trial).front());
  trial.require(trial.rule(), reply.refused(), reply,
                "a decoupled model must refuse a plain call, but got " + describe(reply));
}

std::vector<Reply> responses_of_decoupled(Trial& trial, const Parameters& parameters) {
  for (InferRequest& request : requests_to_decoupled(trial)) {
    request.parameters.insert(parameters.begin(), parameters.end());
    StreamReply reply;
    bool succeeded = false;
    for (int tries = 0; tries < kTriesOnAStream && !succeeded; ++tries) {
      reply = stream_to_its_end(trial, {&request, 1});
      succeeded = std::ranges::all_of(reply.by_request.front(), &Reply::succeeded);
    }
    if (!succeeded) continue;
    std::vector<Reply>& messages = reply.by_request.front();
    for (Reply& message : messages) {
      // Each response may have any of the outputs.
      message.asked.inference->whole = false;
      message = trial.check(std::move(message));
      if (!message.response.ok()) trial.skip("a response cannot be read");
    }
    if (messages.empty() && !parameters.empty())
      trial.fail(trial.rule(), {.message = "no response came, not even a final one"}, reply.end);
    return std::move(messages);
  }
  trial.skip(kNoRequestWorks);
}

void final_flag(Trial& trial) {
  const std::vector<Reply> messages = responses_of_decoupled(trial, {{kWantsEmptyFinal, true}});
  for (const Reply& message : messages) {
    const Result<bool> flag = flag_parameter(message.response->parameters, kFinalResponse);
    const bool last = &message == &messages.back();
    trial.require(trial.rule(), flag.ok() && *flag == last, message,
                  last ? fmt::format("the last response lacks {} true", kFinalResponse)
                       : "a response is marked final, but more follow");
  }
}

}  // namespace

void add_stream_probes(Probes& probes) {
  const std::vector grpc{Wire::kGrpcTyped, Wire::kGrpcRaw};
  probes.insert(
      probes.end(),
      {
          if_advertised(kSequenceExtension, {"stream.infer", "three-requests", grpc, three_requests}),
          if_advertised(kConfigExtension, {"stream.decoupled", "plain-call", kEveryForm, plain_call}),
          if_advertised(kConfigExtension, {"stream.decoupled", "on-the-stream", grpc,
                                           [](Trial& trial) { responses_of_decoupled(trial, {}); }}),
          if_advertised(kConfigExtension, {"stream.final-flag", "asked-for", grpc, final_flag}),
      });
}

}  // namespace oipcheck
