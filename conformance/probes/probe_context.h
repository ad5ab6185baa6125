#pragma once

#include <functional>
#include <set>
#include <span>

#include "conformance/checks/judgement.h"
#include "conformance/probes/compare_echo.h"

#include "conformance/conversation/conversation.h"
#include "conformance/probes/model_under_test.h"

namespace oipcheck::conformance {

// A request that the server should take.
struct ValidRequest {
  InferRequest request;
  std::optional<Request> handwritten;  // The same request, spelt in a way that our encoders do not.
  std::optional<Wire> wire;            // By default the probe's.
  JsonLayout layout = JsonLayout::kFlat;
  std::string optional_part;  // What the server is free to refuse, if anything.
  RuleId if_refused;          // By default the probe's rule.
  RuleId if_changed = "echo.exact";
  EchoLeeway leeway;
};

struct ProbeResult {
  Judgement judgement;
  Skip skip;  // It has no reason if the probe ran to its end, and is of no account if there are findings.
  bool inferred = false;  // Some inference succeeded.
  bool timed_out = false;
  std::set<std::string> caveats;  // What the verdict does not cover, a sentence each.
  // If the server is found dead or broken afterwards, this is the request that most likely did it.
  std::optional<transport::Reply> last_straw;
  std::vector<Turn> record;  // If it was asked for.
};

// One probe on one wire form. Every reply that it gets is held against the rules that need nothing else.
class ProbeContext {
 public:
  using Script = std::function<void(ProbeContext&)>;

  // A script that finishes without its rule having come into play is skipped. One that is `held_back` is
  // skipped at its first request, so that it can first say whether it applies at all.
  static ProbeResult run(const Script& script, RuleId rule, Wire wire, const ModelUnderTest& tested,
                         transport::Endpoint& server, bool keeps_record = false,
                         std::optional<Skip> held_back = std::nullopt);

  RuleId rule() const { return rule_; }
  Wire wire() const { return wire_; }
  Transport transport() const { return transport_of(wire_); }
  const ModelUnderTest& model() const { return tested_; }
  // Skips if the server may want a version that is not known.
  Route route(Action action);

  // Skips unless the wire form has taken that request.
  InferRequest plain();

  // For the probes that find out why a form has not. Skips only if it need not.
  transport::Reply resend_plain();

  transport::Reply send(const Request& request);
  transport::Reply send(const ValidRequest& valid);
  transport::Reply ask(const Route& route) { return send(transport::request_for(route, transport())); }
  transport::Reply send_unchecked(const Request& request,
                                  transport::Patience patience = transport::Patience::kBrief) {
    return note(exchange({request}, wire_, patience));
  }
  bool offers(Wire wire) const { return server_.offers(wire); }
  // What another form does is for its own probes to report.
  transport::Reply send_unchecked_as(Wire wire, const Request& request) {
    return note(exchange({request}, wire));
  }
  // For a request that the server may rightly keep waiting. It is sent once, and a timeout counts for
  // nothing.
  transport::Reply send_briefly(const Request& request, std::chrono::milliseconds timeout);
  // See SendOptions for `linger`.
  transport::StreamReply stream(std::span<const InferRequest> requests,
                                std::chrono::milliseconds linger = {});
  // This is for a probe on REST, which holds its replies against those on gRPC.
  transport::StreamReply stream_as(Wire wire, const InferRequest& request);
  // The reply is not checked.
  transport::StreamReply generate(const GenerateRequest& request);
  // Each request gets a stream of its own, as another client's would. The record does not have them.
  std::vector<transport::StreamReply> stream_each_at_once(std::span<const InferRequest> requests);
  // Cancels the stream at its first message, as a client does whose user has left. The record does not have
  // it.
  void abandon_stream(std::span<const InferRequest> requests);
  void end_sequences() { conversation_.end(); }
  // Holds a reply that came another way against the rules.
  transport::Reply check(transport::Reply reply);
  // The replies are not checked.
  std::vector<transport::Reply> send_together(const std::vector<Request>& requests);

  // These two end the probe unless the reply succeeded, can be read and, from an echo, is right.
  transport::Reply accept(const ValidRequest& valid) { return judge(valid, send(valid)); }
  transport::Reply judge(const ValidRequest& valid, transport::Reply reply);

  // Sends a request that is the client's mistake. `what` names it, as in "an unknown datatype".
  void expect_refusal(const Request& request, std::string_view what, RuleId rule);

  // Ends the probe unless the reply succeeded.
  void require_success(const transport::Reply& reply, RuleId rule);
  void require(RuleId rule, bool holds, const transport::Reply& proof, std::string message);
  void applied(RuleId rule) { result_.judgement.applied(rule); }
  void report(RuleId rule, Finding finding, const transport::Reply& proof) {
    result_.judgement.add(rule, std::move(finding), proof);
  }
  [[noreturn]] void fail(RuleId rule, Finding finding, const transport::Reply& proof);
  // A refusal that lasts is the server's fault, since no probe holds anything open when it starts.
  void fail_if_busy_for_good(const transport::Reply& reply);

  [[noreturn]] void skip(Skip why);
  [[noreturn]] void skip(std::string reason) { skip(Skip{std::move(reason)}); }
  // The script goes on. If its rule never comes into play, it is skipped for this reason.
  void leave_open(Skip why) { why_open_ = std::move(why); }
  void add_caveat(std::string caveat) { result_.caveats.insert(std::move(caveat)); }
  // The probe is for another kind of model, so nobody need read that it did not run.
  [[noreturn]] void does_not_apply(std::string reason) {
    skip(Skip{std::move(reason), Skip::Cause::kInapplicable});
  }
  void skip_if_turned_away(const transport::Reply& reply);
  // Whether the reply is a 503 or UNAVAILABLE that comes of the request, and not of the server's load. To
  // find out, it sends that request and the plain one several times.
  bool is_refusal_with_503(const Request& request, const transport::Reply& reply);
  // For a request that the server is free to refuse.
  void skip_if_turned_away(const Request& request, const transport::Reply& reply) {
    if (!is_refusal_with_503(request, reply)) skip_if_turned_away(reply);
  }
  // Skips, since the server may refuse `what`. A refusal that looks like a crash is a warning.
  [[noreturn]] void excuse(Wire wire, std::string_view what, const transport::Reply& refusal);

 private:
  struct Ended : std::exception {};

  ProbeContext(RuleId rule, Wire wire, const ModelUnderTest& tested, transport::Endpoint& server,
               bool keeps_record)
      : rule_(rule),
        wire_(wire),
        tested_(tested),
        server_(server),
        conversation_(server, {.wire = wire, .closes_if_others_busy = true}, keeps_record) {}

  transport::Reply exchange(fixtures::Exchange exchange, Wire wire,
                            transport::Patience patience = transport::Patience::kBrief);
  // Notes in the record that the probe has judged this reply as the expectation would.
  void explain(const transport::Reply& proof, fixtures::ExpectedReply expected);
  StepRecord run_step(const fixtures::Step& step, const transport::SendOptions& manner);
  transport::Reply note(transport::Reply reply);
  void note_last_straw(const transport::Reply& reply);

  const FormState& form();

  RuleId rule_;
  Wire wire_;
  const ModelUnderTest& tested_;
  transport::Endpoint& server_;
  Conversation conversation_;
  ProbeResult result_;
  std::optional<transport::Reply> latest_;  // That the server has answered.
  bool has_lost_a_reply_ = false;
  std::optional<Skip> held_back_;
  Skip why_open_{"no reply had what the rule is about", Skip::Cause::kInapplicable};
};

}  // namespace oipcheck::conformance
