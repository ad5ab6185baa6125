#include "conformance/probes/probe_context.h"

#include <future>

#include "conformance/checks/check_reply.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {

ProbeResult ProbeContext::run(const Script& script, RuleId rule, Wire wire, const ModelUnderTest& tested,
                              transport::Endpoint& server, bool keeps_record, std::optional<Skip> held_back) {
  ProbeContext probe(rule, wire, tested, server, keeps_record);
  probe.held_back_ = std::move(held_back);
  try {
    script(probe);
    if (!probe.result_.judgement.checked.test(index_of(*rule))) probe.skip(probe.why_open_);
  } catch (const Ended&) {
    // What was sent before a skip may be all that the server takes, and then proves nothing.
    if (!probe.result_.judgement.broke(rule)) probe.result_.judgement.checked.reset(index_of(*rule));
  }
  probe.conversation_.end();
  probe.result_.record = std::move(probe.conversation_.record());
  return std::move(probe.result_);
}

Route ProbeContext::route(Action action) {
  if (tested_.may_need_a_version) skip(tested_.why_no_plain.reason);
  return tested_.route(action, transport());
}

const FormState& ProbeContext::form() {
  if (!tested_.plain || tested_.may_need_a_version) skip(tested_.why_no_plain);
  const FormState& state = tested_.forms.at(wire_);
  if (state.excuse.empty()) return state;
  if (!tested_.works_somewhere()) skip(kNoRequestWorks);
  if (!state.was_sent()) does_not_apply(state.excuse);
  skip(state.excuse);
}

InferRequest ProbeContext::plain() {
  const FormState& state = form();
  if (state.works()) return *tested_.plain;
  if (!tested_.works_somewhere()) skip(kNoRequestWorks);
  if (state.reply.turned_away()) skip(transport::turns_away(state.reply));
  skip(fmt::format("a plain request fails as {}", name_of(wire_)));
}

// A request that got no answer is not sent again, since each try would cost a timeout or a long wait.
transport::Reply ProbeContext::resend_plain() {
  const transport::Reply& first = form().reply;
  if (!first.answered() || first.busy_for_good) return first;
  return send(*tested_.plain);
}

StepRecord ProbeContext::run_step(const fixtures::Step& step, const transport::SendOptions& manner) {
  if (held_back_) skip(*held_back_);
  return conversation_.run(step, manner);
}

transport::Reply ProbeContext::exchange(fixtures::Exchange exchange, Wire wire,
                                        transport::Patience patience) {
  fixtures::Step step;
  step.exchanges.push_back(std::move(exchange));
  transport::SendOptions manner = conversation_.manner();
  manner.wire = wire;
  if (tested_.refuses_with_503 && wire == wire_ && patience == transport::Patience::kBrief) {
    // Waiting would not help most of the requests that this model turns away.
    manner.patience = transport::Patience::kNone;
    transport::Reply reply = std::move(run_step(step, manner).replies.front());
    if (!reply.turned_away() || is_refusal_with_503(step.exchanges.front().request, reply)) return reply;
  }
  manner.patience = patience;
  return std::move(run_step(step, manner).replies.front());
}

void ProbeContext::explain(const transport::Reply& proof, fixtures::ExpectedReply expected) {
  std::vector<Turn>& record = conversation_.record();
  for (std::size_t index = record.size(); index-- > 0;) {
    Turn& turn = record[index];
    for (std::size_t i = 0; i < turn.record.replies.size(); ++i) {
      const transport::Sent& sent = turn.record.replies[i].sent;
      if (sent.url != proof.sent.url || sent.body != proof.sent.body) continue;
      turn.step.exchanges[i].expect = std::move(expected);
      return;
    }
  }
}

// That is the first request to get no answer or, if it found the server gone, the one before. Where all have
// answers, it is the first of the refusals that no successful inference has followed.
void ProbeContext::note_last_straw(const transport::Reply& reply) {
  std::optional<transport::Reply>& last_straw = result_.last_straw;
  if (last_straw && (!last_straw->answered() || has_lost_a_reply_)) return;
  if (reply.outcome == transport::Outcome::kUnreachable) {
    last_straw = latest_;
    has_lost_a_reply_ = true;
  } else if (reply.succeeded() && reply.asked.inference) {
    last_straw.reset();
  } else if (!reply.answered() || (!reply.succeeded() && !last_straw)) {
    last_straw = reply;
  }
  if (reply.answered()) latest_ = reply;
}

transport::Reply ProbeContext::note(transport::Reply reply) {
  note_last_straw(reply);
  if (reply.outcome == transport::Outcome::kTimeout) result_.timed_out = true;
  if (reply.succeeded() && reply.asked.inference) result_.inferred = true;
  return reply;
}

transport::Reply ProbeContext::check(transport::Reply reply) {
  // The metadata at hand is that of one version.
  const bool is_of_another_version =
      tested_.metadata.versions.size() > 1 && reply.asked.route && !reply.asked.route->version.empty() &&
      reply.asked.route->version != (tested_.plain ? tested_.plain->version : tested_.version);
  Judgement judgement = check_reply(reply, is_of_another_version ? nullptr : &tested_.served_metadata);
  // Nearly every request names no outputs, so an output that never comes by default would fail nearly every
  // probe.
  const RuleId by_default = "infer.outputs-default";
  if (rule_ != by_default && judgement.broke(by_default) && tested_.works(wire_) &&
      check_reply(tested_.forms.at(wire_).reply, &tested_.served_metadata).broke(by_default))
    std::erase_if(judgement.findings, [&](const Finding& finding) { return finding.rule == &*by_default; });
  result_.judgement.merge(std::move(judgement));
  return note(std::move(reply));
}

transport::Reply ProbeContext::send(const Request& request) { return check(exchange({request}, wire_)); }

transport::Reply ProbeContext::send(const ValidRequest& valid) {
  const Wire wire = valid.wire.value_or(wire_);
  const fixtures::WireSupport support = fixtures::wire_support_for(valid.request.inputs, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible)
    does_not_apply(fixtures::cannot_carry(wire, support));
  transport::Reply reply = exchange({valid.handwritten.value_or(valid.request), valid.layout}, wire);
  // What another form does is for its own probes to report.
  return wire == wire_ ? check(std::move(reply)) : note(std::move(reply));
}

transport::Reply ProbeContext::send_briefly(const Request& request, std::chrono::milliseconds timeout) {
  transport::SendOptions manner = conversation_.manner().within(timeout);
  manner.patience = transport::Patience::kNone;
  transport::Reply reply = std::move(run_step({.exchanges = {{request}}}, manner).replies.front());
  if (reply.outcome == transport::Outcome::kTimeout) return reply;
  return note(std::move(reply));
}

transport::StreamReply ProbeContext::stream(std::span<const InferRequest> requests,
                                            std::chrono::milliseconds linger) {
  fixtures::Step step{.streamed = true};
  for (const InferRequest& request : requests) step.exchanges.push_back({request});
  transport::SendOptions manner = conversation_.manner();
  manner.linger = linger;
  transport::StreamReply reply = *run_step(step, manner).stream;
  reply.end = note(std::move(reply.end));
  return reply;
}

transport::StreamReply ProbeContext::stream_as(Wire wire, const InferRequest& request) {
  transport::SendOptions manner = conversation_.manner();
  manner.wire = wire;
  transport::StreamReply reply = *run_step({.exchanges = {{request}}, .streamed = true}, manner).stream;
  reply.end = note(std::move(reply.end));
  return reply;
}

transport::StreamReply ProbeContext::generate(const GenerateRequest& request) {
  transport::StreamReply reply =
      *run_step({.exchanges = {{request}}, .streamed = true}, conversation_.manner()).stream;
  note(reply.http_reply());
  return reply;
}

std::vector<transport::StreamReply> ProbeContext::stream_each_at_once(
    std::span<const InferRequest> requests) {
  std::vector<std::future<transport::StreamReply>> pending;
  for (const InferRequest& request : requests) {
    pending.push_back(std::async(std::launch::async, [this, &request] {
      Conversation own(server_, conversation_.manner(), /*keeps_record=*/false);
      transport::StreamReply reply = *own.run({.exchanges = {{request}}, .streamed = true}).stream;
      own.end();
      return reply;
    }));
  }
  std::vector<transport::StreamReply> replies;
  for (std::future<transport::StreamReply>& each : pending) {
    transport::StreamReply& reply = replies.emplace_back(each.get());
    reply.end = note(std::move(reply.end));
  }
  return replies;
}

void ProbeContext::abandon_stream(std::span<const InferRequest> requests) {
  std::stop_source cancellation;
  transport::SendOptions manner = conversation_.manner();
  manner.cancellation = cancellation.get_token();
  note(server_.stream(requests, manner,
                      [&](std::optional<std::size_t> /*request*/, const transport::Reply& /*message*/) {
                        cancellation.request_stop();
                      }));
}

std::vector<transport::Reply> ProbeContext::send_together(const std::vector<Request>& requests) {
  fixtures::Step step;
  for (const Request& request : requests) step.exchanges.push_back({request});
  std::vector<transport::Reply> replies = run_step(step, conversation_.manner()).replies;
  for (transport::Reply& reply : replies) reply = note(std::move(reply));
  return replies;
}

void ProbeContext::skip_if_turned_away(const transport::Reply& reply) {
  if (reply.turned_away()) skip(Skip{transport::turns_away(reply), Skip::Cause::kTurnedAway});
}

bool ProbeContext::is_refusal_with_503(const Request& request, const transport::Reply& reply) {
  if (!reply.has_status(503, 14) || !reply.asked.route || reply.asked.route->action != Action::kInfer ||
      find_header(reply.headers, "Retry-After") || !tested_.works(wire_) || tested_.keeps_state())
    return false;
  transport::SendOptions manner = conversation_.manner();
  manner.patience = transport::Patience::kNone;
  // A server that sheds requests by chance follows this order less than once in a million, and one that sheds
  // every nth never does. The request comes last, so that whatever it leaves behind is there for the probe.
  constexpr std::string_view kPlainOrRequest = "prrppprprrrprpprprpr";
  for (const char turn : kPlainOrRequest) {
    const bool as_expected = turn == 'p' ? server_.send(*tested_.plain, manner).succeeded()
                                         : server_.send(request, manner).has_status(503, 14);
    if (!as_expected) return false;
  }
  tested_.refuses_with_503 = true;
  return true;
}

void ProbeContext::fail_if_busy_for_good(const transport::Reply& reply) {
  if (!reply.busy_for_good) return;
  const RuleId rule = tested_.keeps_state() ? RuleId("sequence.slots-return") : RuleId("infer.ok");
  explain(reply, {.rule = std::string(rule->id)});
  report(rule,
         {.message = "a plain request is turned away again and again, though oipcheck holds nothing open: " +
                     describe(reply)},
         reply);
  throw Ended();
}

void ProbeContext::excuse(Wire wire, std::string_view what, const transport::Reply& refusal) {
  if (wire == wire_ && refusal.code == Code::kInternal)
    report("error.client-fault", {.message = fmt::format("{} got {}", what, describe(refusal))}, refusal);
  skip(transport::may_refuse(wire, what, refusal));
}

transport::Reply ProbeContext::judge(const ValidRequest& valid, transport::Reply reply) {
  const Wire wire = valid.wire.value_or(wire_);
  skip_if_turned_away(reply);
  if (reply.refused()) {
    const fixtures::WireSupport support = fixtures::wire_support_for(valid.request.inputs, wire);
    if (support.level == fixtures::WireSupport::Level::kOptional &&
        valid.request.inputs != tested_.plain->inputs)
      excuse(wire, support.what, reply);
    if (!valid.optional_part.empty()) excuse(wire, valid.optional_part, reply);
  }
  require_success(reply, valid.if_refused.value_or(rule_));
  if (!tested_.echo && reply.response.ok() && reply.response->outputs.size() > kMaxTensorsCompared)
    skip(fmt::format("the reply has more than {} outputs", kMaxTensorsCompared));
  if (!tested_.echo && !reply.response.ok()) skip("the reply cannot be read");
  if (!tested_.echo) return reply;

  // A form that changes even the plain request says nothing about this one.
  const RuleId rule = tested_.forms.at(wire).echo_intact ? valid.if_changed : RuleId("echo.exact");
  if (!reply.response.ok()) {
    // Of the rules that explain such a reply, this one is about its spelling, not its values.
    if (!result_.judgement.broke("tensor.json-kind")) skip("the reply cannot be read");
    fail(rule, {.message = printable(reply.response.status().message())}, reply);
  }
  if (auto change = compare_echo(valid.request, *reply.response, tested_.metadata, valid.leeway)) {
    if (auto echoed = expected_echo(valid.request, *reply.response, tested_.metadata, valid.leeway)) {
      fixtures::ExpectedReply expected = fixtures::expecting(*echoed);
      expected.rule = rule->id;
      explain(reply, std::move(expected));
    }
    fail(rule, *std::move(change), reply);
  }
  result_.judgement.applied(rule);
  return reply;
}

void ProbeContext::expect_refusal(const Request& request, std::string_view what, RuleId rule) {
  const transport::Reply reply = send_unchecked(request);
  skip_if_turned_away(request, reply);
  explain(reply, {.error = fixtures::ExpectedError(), .rule = std::string(reply.refused() ? "" : rule->id)});
  Judgement judgement = check_reply(reply);
  // A reply to an invalid request may be as wrong as that was, which is no second fault.
  if (reply.succeeded() && !judgement.broke("error.status"))
    fail(rule, {.message = fmt::format("{} was accepted", what)}, reply);
  result_.judgement.merge(std::move(judgement));
  if (reply.succeeded()) skip("the error came as a success");
  require(rule, reply.refused(), reply, fmt::format("{}: expected an error, got {}", what, describe(reply)));
  result_.judgement.applied("error.status");
  // A handler that crashes may reset the call. The server then sends no status, and the client says
  // CANCELLED.
  const bool was_reset = reply.status == 1 && reply.message.find("RST_STREAM") != std::string::npos;
  const bool blames_itself =
      reply.on_rest() ? reply.status >= 500 : reply.status == 2 || reply.status == 13 || was_reset;
  result_.judgement.applied("error.client-fault");
  if (blames_itself)
    report("error.client-fault", {.message = fmt::format("{} got {}", what, describe(reply))}, reply);
}

void ProbeContext::require_success(const transport::Reply& reply, RuleId rule) {
  const bool absent = !reply.on_rest() && reply.code == Code::kUnimplemented &&
                      reply.asked.route->action != Action::kInfer && reply.asked.route->version.empty();
  if (absent) rule = "grpc.core-methods";
  if (!reply.succeeded()) explain(reply, {.rule = std::string(rule->id)});
  require(rule, reply.succeeded(), reply,
          reply.answered() ? "expected success, got " + describe(reply) : describe(reply));
}

void ProbeContext::require(RuleId rule, bool holds, const transport::Reply& proof, std::string message) {
  if (!holds) skip_if_turned_away(proof);
  result_.judgement.applied(rule);
  if (!holds) fail(rule, {.message = std::move(message)}, proof);
}

void ProbeContext::fail(RuleId rule, Finding finding, const transport::Reply& proof) {
  skip_if_turned_away(proof);
  report(rule, std::move(finding), proof);
  throw Ended();
}

void ProbeContext::skip(Skip why) {
  result_.skip = std::move(why);
  throw Ended();
}

}  // namespace oipcheck::conformance
