#pragma once

#include <functional>
#include <span>

#include "conformance/checks/judgement.h"
#include "conformance/probes/compare_echo.h"

#include "conformance/conversation/conversation.h"
#include "conformance/probes/subject.h"

namespace oipcheck {

// A request that the server should take.
struct Attempt {
  InferRequest request;
  std::optional<Request> draft;  // The same request, spelt in a way that our encoders do not.
  std::optional<Wire> wire;      // By default the trial's.
  JsonLayout layout = JsonLayout::kFlat;
  std::string optional_part;  // What the server is free to refuse, if anything.
  RuleId if_refused;          // By default the trial's rule.
  RuleId if_changed = "echo.exact";
  EchoLeeway leeway;
};

struct TrialResult {
  Judgement judgement;
  Skip skip;  // It has no reason if the probe ran to its end, and is of no account if there are findings.
  bool inferred = false;  // Some inference succeeded.
  bool timed_out = false;
  std::vector<Turn> record;  // If it was asked for.
};

// One probe on one wire form. Every reply that it gets is held against the rules that need nothing else.
class Trial {
 public:
  using Script = std::function<void(Trial&)>;

  // A script that finishes without its rule having come into play is skipped.
  static TrialResult run(const Script& script, RuleId rule, Wire wire, const Subject& subject,
                         Endpoint& server, bool keeps_record = false);

  RuleId rule() const { return rule_; }
  Wire wire() const { return wire_; }
  Transport transport() const { return transport_of(wire_); }
  const Subject& subject() const { return subject_; }
  // Skips if the server may want a version that is not known.
  Route route(Action action);

  // Skips unless the wire form has taken that request.
  InferRequest plain();

  // For the probes that find out why a form has not. Skips only if it need not.
  Reply resend_plain();

  Reply send(const Request& request);
  Reply send(const Attempt& attempt);
  Reply ask(const Route& route) { return send(request_for(route, transport())); }
  Reply send_unchecked(const Request& request, Patience patience = Patience::kBrief) {
    return note(exchange({request}, wire_, patience));
  }
  StreamReply stream(std::span<const InferRequest> requests);
  // Holds a reply that came another way against the rules.
  Reply check(Reply reply);
  std::vector<Reply> send_together(std::span<const InferRequest> requests);

  // These two end the trial unless the reply succeeded, can be read and, from an echo, is right.
  Reply accept(const Attempt& attempt) { return judge(attempt, send(attempt)); }
  Reply judge(const Attempt& attempt, Reply reply);

  // Sends a request that is the client's mistake. `what` names it, as in "an unknown datatype".
  void expect_refusal(const Request& request, std::string_view what, RuleId rule);

  // Ends the trial unless the reply succeeded.
  void require_success(const Reply& reply, RuleId rule);
  void require(RuleId rule, bool holds, const Reply& proof, std::string message);
  void applied(RuleId rule) { result_.judgement.applied(rule); }
  void report(RuleId rule, Finding finding, const Reply& proof) {
    result_.judgement.add(rule, std::move(finding), proof);
  }
  [[noreturn]] void fail(RuleId rule, Finding finding, const Reply& proof);
  // A refusal that lasts is the server's fault, since no probe holds anything open when it starts.
  void fail_if_busy_for_good(const Reply& reply);

  [[noreturn]] void skip(Skip why);
  [[noreturn]] void skip(std::string reason) { skip(Skip{std::move(reason)}); }
  // The probe is for another kind of model, so nobody need read that it did not run.
  [[noreturn]] void does_not_apply(std::string reason) {
    skip(Skip{std::move(reason), Skip::Cause::kInapplicable});
  }
  void skip_if_turned_away(const Reply& reply);

 private:
  struct Ended : std::exception {};

  Trial(RuleId rule, Wire wire, const Subject& subject, Endpoint& server, bool keeps_record)
      : rule_(rule),
        wire_(wire),
        subject_(subject),
        conversation_(server, {.wire = wire, .closes_if_others_busy = true}, keeps_record) {}

  Reply exchange(Exchange exchange, Wire wire, Patience patience = Patience::kBrief);
  // Notes in the record that the probe has judged this reply as the expectation would.
  void explain(const Reply& proof, ExpectedReply expected);
  Reply note(Reply reply);
  [[noreturn]] void excuse(Wire wire, std::string_view what, const Reply& refusal);
  const FormState& form();

  RuleId rule_;
  Wire wire_;
  const Subject& subject_;
  Conversation conversation_;
  TrialResult result_;
};

}  // namespace oipcheck
