// That a request on a stream gets what it gets alone: beside others, beside an invalid one, and when the
// client has already closed its side.
#include "backends/tensor/extensions.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {
namespace {

using namespace std::chrono_literals;

// Several requests that the model has answered alone.
class StreamTest {
 public:
  StreamTest(ProbeContext& probe, std::size_t count) : probe_(probe) {
    const ModelUnderTest& model = probe.model();
    // MLServer has a method of that name with other messages, so it is tried only on a server's word.
    if (!model.is_decoupled() && !model.advertises(kSequenceExtension) && !model.streams_unadvertised)
      probe.does_not_apply("the server is not known to have streams");
    if (model.echo && !model.is_decoupled())
      probe.does_not_apply("an echo's answers are each compared with its inputs");
    RequestMaker maker(probe);
    if (model.keeps_state()) count = std::min<std::size_t>(count, 2);
    for (std::size_t i = 0; i < count; ++i) {
      // The first is the longest, so that the others can overtake it.
      const Size size = model.is_decoupled() ? Size{i == 0 ? 8 : 3, i == 0 ? 8 : 3} : Size();
      InferRequest& request = requests_.emplace_back(maker.accepted({size, {0, size.length}, {}}).request);
      request.id = fmt::format("streamed-{}", i);
      if (model.keeps_state()) renew_sequence_id(request);
      if (model.is_decoupled()) request.parameters[kWantsEmptyFinal] = true;
    }
  }

  const std::vector<InferRequest>& requests() const { return requests_; }

  Answers alone() {
    Answers answers;
    for (const InferRequest& request : requests_)
      answers.push_back(ask_model(probe_, request, name_of(request)));
    return answers;
  }

  // The answers to its own requests, which the stream has at these positions.
  Answers answers_in(const transport::StreamReply& stream, std::span<const InferRequest> sent) {
    require_an_answer(probe_, stream.end, probe_.rule());
    probe_.skip_if_turned_away(stream.end);
    Answers answers;
    for (const InferRequest& request : requests_) {
      const auto position = std::ranges::find(sent, request.id, &InferRequest::id);
      if (position != sent.end())
        answers.push_back(answer_on_stream(probe_, stream, position - sent.begin(), name_of(request)));
    }
    return answers;
  }

  static std::string name_of(const InferRequest& request) { return "request " + cite(request.id); }

 private:
  ProbeContext& probe_;
  std::vector<InferRequest> requests_;
};

// An error on a stream has no status, so under load it may be the server's way to shed some.
Answers excusing_errors(Answers answers) {
  for (Answer& answer : answers) {
    if (answer.reply->streamed && answer.reply->refused()) answer.is_inconclusive = true;
  }
  return answers;
}

void require_no_strays(ProbeContext& probe, const transport::StreamReply& stream) {
  for (const transport::Reply& stray : stream.strays)
    probe.require(probe.rule(), false, stray, "a message on the stream has no request's id");
}

// Adds to each answer which of its responses is marked as the last.
Answers with_final_flags(Answers answers, const transport::StreamReply& stream) {
  for (std::size_t i = 0; i < answers.size(); ++i) {
    std::int64_t count = 0;
    bool ends_with_one = false;
    for (const transport::Reply& response : stream.by_request[i]) {
      const Result<bool> flag =
          response.response.ok() ? flag_parameter(response.response->parameters, kFinalResponse) : false;
      ends_with_one = flag.ok() && *flag;
      if (ends_with_one) ++count;
    }
    store(count,
          answers[i].outputs.emplace_back(Tensor{"(number of final flags)", DataType::kInt64, {1}}).bytes);
    store(
        ends_with_one,
        answers[i].outputs.emplace_back(Tensor{"(the last response is final)", DataType::kBool, {1}}).bytes);
  }
  return answers;
}

Answers ask_on_one_stream(ProbeContext& probe, StreamTest& test, std::chrono::milliseconds linger = 0ms) {
  const transport::StreamReply stream = probe.stream(test.requests(), linger);
  return with_final_flags(test.answers_in(stream, test.requests()), stream);
}

// A client may say that it has no more requests at once, or wait until the responses have stopped coming.
void half_close(ProbeContext& probe) {
  StreamTest test(probe, 2);
  constexpr auto kSilence = 100ms;
  expect_relation(
      probe, {.circumstance = "when the client closes its side while responses are pending",
              .usual = [&](unsigned /*run*/) { return ask_on_one_stream(probe, test, kSilence); },
              .varied = [&](unsigned /*run*/) { return excusing_errors(ask_on_one_stream(probe, test)); },
              .closeness = Closeness::kBatch,
              .rounds = 2});
}

void several_requests(ProbeContext& probe) {
  StreamTest test(probe, 5);
  const auto each_on_its_own = [&](unsigned /*run*/) {
    Answers answers;
    for (const InferRequest& request : test.requests()) {
      const transport::StreamReply stream = probe.stream({&request, 1});
      answers.push_back(with_final_flags(test.answers_in(stream, {&request, 1}), stream).front());
    }
    return excusing_errors(std::move(answers));
  };
  const auto all_on_one = [&](unsigned /*run*/) {
    const transport::StreamReply stream = probe.stream(test.requests());
    require_no_strays(probe, stream);
    return excusing_errors(with_final_flags(test.answers_in(stream, test.requests()), stream));
  };
  expect_relation(probe, {.circumstance = "with several requests on one stream",
                          .usual = each_on_its_own,
                          .varied = all_on_one,
                          .closeness = Closeness::kBatch,
                          .rounds = 6});
}

void several_streams(ProbeContext& probe) {
  StreamTest test(probe, 4);
  const auto at_once = [&](unsigned /*run*/) {
    const std::vector<transport::StreamReply> streams = probe.stream_each_at_once(test.requests());
    Answers answers;
    for (std::size_t i = 0; i < streams.size(); ++i) {
      if (streams[i].end.turned_away()) return Answers();
      answers.push_back(test.answers_in(streams[i], {&test.requests()[i], 1}).front());
    }
    return excusing_errors(std::move(answers));
  };
  if (!probe.model().is_decoupled()) probe.does_not_apply("the model is not known to be decoupled");
  expect_relation(probe, {.circumstance = "with several streams open at once",
                          .usual = [&](unsigned /*run*/) { return test.alone(); },
                          .varied = at_once,
                          .closeness = Closeness::kBatch,
                          .rounds = 3});
}

// Responses that are sent out of order look like sampling, but a model that samples does not draw the same
// responses every time.
void own_order(ProbeContext& probe) {
  if (!probe.model().is_decoupled()) probe.does_not_apply("the model is not known to be decoupled");
  const StreamTest test(probe, 1);
  constexpr int kTries = 8;
  std::set<std::vector<std::string>> orders;
  std::set<std::multiset<std::string>> contents;
  transport::Reply proof;
  for (int turn = 0; turn < kTries && contents.size() < 2; ++turn) {
    const transport::StreamReply stream = probe.stream(test.requests());
    require_an_answer(probe, stream.end, probe.rule());
    std::vector<std::string> responses;
    for (const transport::Reply& response : stream.by_request.front()) {
      if (!response.response.ok()) probe.skip("a response is an error, or cannot be read");
      if (response.response->outputs.empty()) continue;
      std::string& text = responses.emplace_back();
      for (const Tensor& output : response.response->outputs) text += output.bytes;
      proof = response;
    }
    contents.emplace(responses.begin(), responses.end());
    orders.insert(std::move(responses));
  }
  if (contents.size() > 1) probe.skip("the model is not deterministic");
  if (std::set(orders.begin()->begin(), orders.begin()->end()).size() < 3)
    probe.does_not_apply("the model sends too few different responses to show an order");
  probe.require(
      probe.rule(), orders.size() == 1, proof,
      fmt::format("in {} tries a request got the same responses, but in {} orders", kTries, orders.size()));
}

void invalid_among_them(ProbeContext& probe) {
  // With the invalid request, that makes two sequences.
  StreamTest test(probe, probe.model().keeps_state() ? 1 : 3);
  InferRequest valid = test.requests().front();
  valid.id = "invalid";
  if (probe.model().keeps_state()) renew_sequence_id(valid);
  std::vector<Mistake> mistakes = mistakes_in(valid, probe.model(), probe.wire());
  // Among responses that are pending, this now and then aborts Triton.
  if (probe.model().permissions.crashes) {
    mistakes.push_back({"an unknown model", valid});
    mistakes.back().request.model += kAbsentSuffix;
  }
  if (probe.wire() == Wire::kGrpcRaw && !valid.inputs.front().bytes.empty()) {
    mistakes.push_back({"too few bytes", valid});
    mistakes.back().request.inputs.front().bytes.pop_back();
  }

  const auto send_with = [&](const InferRequest& second) {
    std::vector<InferRequest> sent = test.requests();
    sent.insert(sent.begin() + 1, second);
    const transport::StreamReply stream = probe.stream(sent);
    require_no_strays(probe, stream);
    return test.answers_in(stream, sent);
  };
  const Answers first = send_with(valid);
  for (const Mistake& mistake : mistakes) {
    const transport::StreamReply alone = probe.stream({&mistake.request, 1});
    require_an_answer(probe, alone.end, probe.rule());
    const std::vector<transport::Reply>& responses = alone.by_request.front();
    if (!responses.empty() && std::ranges::all_of(responses, &transport::Reply::succeeded)) continue;
    if (responses.empty() && alone.end.succeeded()) {
      // A decoupled model may take a request and send nothing, but this one has asked for a final response.
      probe.fail(probe.rule(),
                 {.message = fmt::format("a request with {} got no error and no response", mistake.what)},
                 alone.end);
    }
    const auto with_the_mistake = [&](unsigned /*run*/) { return send_with(mistake.request); };
    expect_relation(probe,
                    {.circumstance = fmt::format("on a stream with a request that has {}", mistake.what),
                     .usual = [&](unsigned /*run*/) { return send_with(valid); },
                     .varied = with_the_mistake,
                     .closeness = Closeness::kBatch,
                     .first = first});
  }
}

void abandoned(ProbeContext& probe) {
  if (!probe.model().is_decoupled() || probe.model().keeps_state())
    probe.does_not_apply("the model is not known to be decoupled, or keeps state");
  if (!probe.model().permissions.crashes)
    probe.skip("cancelling a stream now and then crashes Triton; see --allow-crashes");
  StreamTest test(probe, 4);
  const auto after_leaving = [&](unsigned /*run*/) {
    probe.abandon_stream(test.requests());
    return test.alone();
  };
  expect_relation(probe, {.circumstance = "after a client has left while responses were pending",
                          .usual = [&](unsigned /*run*/) { return test.alone(); },
                          .varied = after_leaving,
                          .closeness = Closeness::kBatch,
                          .rounds = 2});
}

}  // namespace

void add_stream_relation_probes(Probes& probes) {
  const auto add = [&](RuleId rule, const char* name, ProbeContext::Script script,
                       std::vector<RuleId> presupposed) {
    probes.push_back({.rule = rule,
                      .name = name,
                      .wires = {Wire::kGrpcRaw},
                      .script = std::move(script),
                      .presupposes = std::move(presupposed)});
  };
  const std::vector<RuleId> sound_alone{"infer.no-history",      "sequence.fresh-start", "infer.isolated",
                                        "batch.unequal-lengths", "batch.own-outputs",    "stream.half-close",
                                        "stream.infer",          "stream.final-flag"};
  add("stream.half-close", "pending-responses", half_close, {});
  add("stream.own-responses", "several-requests", several_requests, sound_alone);
  probes.back().wires = {Wire::kGrpcTyped, Wire::kGrpcRaw};
  add("stream.own-responses", "several-streams", several_streams, sound_alone);
  add("stream.own-responses", "own-order", own_order, sound_alone);
  add("stream.own-responses", "after-a-cancelled-stream", abandoned, sound_alone);
  probes.back().sends_mistakes = true;
  add("stream.survives-error", "each-mistake", invalid_among_them, sound_alone);
  probes.back().presupposes.insert(probes.back().presupposes.end(),
                                   {"stream.own-responses", "batch.invalid-neighbour"});
  probes.back().sends_mistakes = true;
}

}  // namespace oipcheck::conformance
