#include "conformance/probes/trial.h"

#include "conformance/checks/check_reply.h"
#include "fixtures/format/carriage.h"

namespace oipcheck {

TrialResult Trial::run(const Script& script, RuleId rule, Wire wire, const Subject& subject, Endpoint& server,
                       bool keeps_record) {
  Trial trial(rule, wire, subject, server, keeps_record);
  try {
    script(trial);
    if (!trial.result_.judgement.checked.test(index_of(*rule)))
      trial.does_not_apply("no reply had what the rule is about");
  } catch (const Ended&) {
    // What was sent before a skip may be all that the server takes, and then proves nothing.
    if (!trial.result_.judgement.broke(rule)) trial.result_.judgement.checked.reset(index_of(*rule));
  }
  trial.conversation_.end();
  trial.result_.record = std::move(trial.conversation_.record());
  return std::move(trial.result_);
}

Route Trial::route(Action action) {
  if (subject_.may_need_a_version) skip(subject_.why_no_plain.reason);
  return subject_.route(action, transport());
}

const FormState& Trial::form() {
  if (!subject_.plain || subject_.may_need_a_version) skip(subject_.why_no_plain);
  const FormState& state = subject_.forms.at(wire_);
  if (state.excuse.empty()) return state;
  if (!subject_.works_somewhere()) skip(kNoRequestWorks);
  if (!state.was_sent()) does_not_apply(state.excuse);
  skip(state.excuse);
}

InferRequest Trial::plain() {
  const FormState& state = form();
  if (state.works()) return *subject_.plain;
  if (!subject_.works_somewhere()) skip(kNoRequestWorks);
  if (state.reply.turned_away()) skip(turns_away(state.reply));
  skip(fmt::format("a plain request fails as {}", name_of(wire_)));
}

// A request that got no answer is not sent again, since each try would cost a timeout or a long wait.
Reply Trial::resend_plain() {
  const Reply& first = form().reply;
  if (!first.answered() || first.busy_for_good) return first;
  return send(*subject_.plain);
}

Reply Trial::exchange(Exchange exchange, Wire wire, Patience patience) {
  Step step;
  step.exchanges.push_back(std::move(exchange));
  SendOptions manner = conversation_.manner();
  manner.wire = wire;
  manner.patience = patience;
  return std::move(conversation_.run(step, manner).replies.front());
}

void Trial::explain(const Reply& proof, ExpectedReply expected) {
  std::vector<Turn>& record = conversation_.record();
  for (std::size_t index = record.size(); index-- > 0;) {
    Turn& turn = record[index];
    for (std::size_t i = 0; i < turn.record.replies.size(); ++i) {
      const Sent& sent = turn.record.replies[i].sent;
      if (sent.url != proof.sent.url || sent.body != proof.sent.body) continue;
      turn.step.exchanges[i].expect = std::move(expected);
      return;
    }
  }
}

Reply Trial::note(Reply reply) {
  if (reply.outcome == Outcome::kTimeout) result_.timed_out = true;
  if (reply.succeeded() && reply.asked.inference) result_.inferred = true;
  return reply;
}

Reply Trial::check(Reply reply) {
  result_.judgement.merge(check_reply(reply, &subject_.metadata));
  return note(std::move(reply));
}

Reply Trial::send(const Request& request) { return check(exchange({request}, wire_)); }

Reply Trial::send(const Attempt& attempt) {
  const Wire wire = attempt.wire.value_or(wire_);
  const Carriage carriage = carriage_of(attempt.request.inputs, wire);
  if (carriage.level == Carriage::Level::kImpossible) does_not_apply(cannot_carry(wire, carriage));
  Reply reply = exchange({attempt.draft.value_or(attempt.request), attempt.layout}, wire);
  // What another form does is for its own probes to report.
  return wire == wire_ ? check(std::move(reply)) : note(std::move(reply));
}

StreamReply Trial::stream(std::span<const InferRequest> requests) {
  Step step{.streamed = true};
  for (const InferRequest& request : requests) step.exchanges.push_back({request});
  StreamReply reply = *conversation_.run(step).stream;
  reply.end = note(std::move(reply.end));
  return reply;
}

std::vector<Reply> Trial::send_together(std::span<const InferRequest> requests) {
  Step step;
  for (const InferRequest& request : requests) step.exchanges.push_back({request});
  std::vector<Reply> replies = conversation_.run(step).replies;
  for (Reply& reply : replies) reply = check(std::move(reply));
  return replies;
}

void Trial::skip_if_turned_away(const Reply& reply) {
  if (reply.turned_away()) skip(Skip{turns_away(reply), Skip::Cause::kTurnedAway});
}

void Trial::fail_if_busy_for_good(const Reply& reply) {
  if (!reply.busy_for_good) return;
  const RuleId rule = "infer.ok";
  explain(reply, {.rule = std::string(rule->id)});
  report(rule,
         {.message = "a plain request is turned away again and again, though oipcheck holds nothing open: " +
                     describe(reply)},
         reply);
  throw Ended();
}

// The server may refuse `what`, but a crash is no refusal.
void Trial::excuse(Wire wire, std::string_view what, const Reply& refusal) {
  if (wire == wire_ && refusal.code == Code::kInternal)
    report("error.client-fault", {.message = fmt::format("{} got {}", what, describe(refusal))}, refusal);
  skip(may_refuse(wire, what, refusal));
}

Reply Trial::judge(const Attempt& attempt, Reply reply) {
  const Wire wire = attempt.wire.value_or(wire_);
  skip_if_turned_away(reply);
  if (reply.refused()) {
    const Carriage carriage = carriage_of(attempt.request.inputs, wire);
    if (carriage.level == Carriage::Level::kOptional && attempt.request.inputs != subject_.plain->inputs)
      excuse(wire, carriage.what, reply);
    if (!attempt.optional_part.empty()) excuse(wire, attempt.optional_part, reply);
  }
  require_success(reply, attempt.if_refused.value_or(rule_));
  if (!subject_.echo && reply.response.ok() && reply.response->outputs.size() > kMaxTensorsCompared)
    skip(fmt::format("the reply has more than {} outputs", kMaxTensorsCompared));
  if (!subject_.echo && !reply.response.ok()) skip("the reply cannot be read");
  if (!subject_.echo) return reply;

  // A form that changes even the plain request says nothing about this one.
  const RuleId rule = subject_.forms.at(wire).echo_intact ? attempt.if_changed : RuleId("echo.exact");
  if (!reply.response.ok()) {
    // Of the rules that explain such a reply, this one is about its spelling, not its values.
    if (!result_.judgement.broke("tensor.json-kind")) skip("the reply cannot be read");
    fail(rule, {.message = printable(reply.response.status().message())}, reply);
  }
  if (auto change = compare_echo(attempt.request, *reply.response, subject_.metadata, attempt.leeway)) {
    if (auto echoed = expected_echo(attempt.request, *reply.response, subject_.metadata, attempt.leeway)) {
      ExpectedReply expected = expecting(*echoed);
      expected.rule = rule->id;
      explain(reply, std::move(expected));
    }
    fail(rule, *std::move(change), reply);
  }
  result_.judgement.applied(rule);
  return reply;
}

void Trial::expect_refusal(const Request& request, std::string_view what, RuleId rule) {
  const Reply reply = send_unchecked(request);
  skip_if_turned_away(reply);
  explain(reply, {.error = ExpectedError(), .rule = std::string(reply.refused() ? "" : rule->id)});
  Judgement judgement = check_reply(reply);
  // A reply to an invalid request may be as wrong as that was, which is no second fault.
  if (reply.succeeded() && !judgement.broke("error.status"))
    fail(rule, {.message = fmt::format("{} was accepted", what)}, reply);
  result_.judgement.merge(std::move(judgement));
  if (reply.succeeded()) skip("the error came as a success");
  require(rule, reply.refused(), reply, fmt::format("{}: expected an error, got {}", what, describe(reply)));
  result_.judgement.applied("error.status");
  const bool blames_itself = reply.on_rest() ? reply.status >= 500 : reply.status == 2 || reply.status == 13;
  result_.judgement.applied("error.client-fault");
  if (blames_itself)
    report("error.client-fault", {.message = fmt::format("{} got {}", what, describe(reply))}, reply);
}

void Trial::require_success(const Reply& reply, RuleId rule) {
  const bool absent = !reply.on_rest() && reply.code == Code::kUnimplemented &&
                      reply.asked.route->action != Action::kInfer && reply.asked.route->version.empty();
  if (absent) rule = "grpc.core-methods";
  if (!reply.succeeded()) explain(reply, {.rule = std::string(rule->id)});
  require(rule, reply.succeeded(), reply,
          reply.answered() ? "expected success, got " + describe(reply) : describe(reply));
}

void Trial::require(RuleId rule, bool holds, const Reply& proof, std::string message) {
  if (!holds) skip_if_turned_away(proof);
  result_.judgement.applied(rule);
  if (!holds) fail(rule, {.message = std::move(message)}, proof);
}

void Trial::fail(RuleId rule, Finding finding, const Reply& proof) {
  skip_if_turned_away(proof);
  report(rule, std::move(finding), proof);
  throw Ended();
}

void Trial::skip(Skip why) {
  result_.skip = std::move(why);
  throw Ended();
}

}  // namespace oipcheck
