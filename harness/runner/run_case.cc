#include "harness/runner/run_case.h"

#include "backends/tensor/text.h"
#include "conformance/checks/check_reply.h"
#include "fixtures/format/wire_support.h"
#include "harness/compare/judge_engine.h"
#include "harness/compare/judge_reply.h"
#include "harness/runner/reference.h"
#include "harness/targets/needs.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

bool expects_packed(const fixtures::ExpectedReply& expected) {
  return std::ranges::any_of(expected.any_of, expects_packed) ||
         (expected.outputs &&
          std::ranges::any_of(*expected.outputs, &Tensor::packed, &fixtures::ExpectedTensor::tensor));
}

// MLServer's packing breaks these rules by design.
bool counts_elements(const conformance::Finding& finding) {
  constexpr auto kIds =
      std::to_array<std::string_view>({"tensor.count", "binary.encoding", "grpc.raw-encoding"});
  return finding.rule != nullptr && std::ranges::count(kIds, finding.rule->id) > 0;
}

std::string quote_reference(const transport::Reply& reply) {
  std::vector<std::string> lines{describe(reply)};
  if (const std::optional<conformance::Evidence> evidence = conformance::evidence_of(reply)) {
    lines = evidence->reply;
  } else if (reply.succeeded()) {
    lines = {conformance::seen_of(reply).text};
  }
  return "\nthe reference replied:\n  " + join(lines, "\n  ");
}

// Holds the replies of one case, on one form, against its expectations and the protocol's rules.
class CaseJudge {
 public:
  CaseJudge(Wire wire, const Target& target, Session& session, RunSettings settings, CaseResult& result)
      : wire_(wire), target_(target), session_(session), settings_(settings), result_(result) {}

  // Returns whether the step's expectations are met, as far as can be told.
  bool judge_step(std::size_t index, const fixtures::Step& step, const conformance::StepRecord& record) {
    if (record.stream && step.exchanges.front().cancel_after)
      return judge_cancellation(step.exchanges.front(), record.stream->end);
    if (record.stream) return judge_stream(index, step, *record.stream);
    bool met = true;
    for (std::size_t i = 0; i < record.replies.size(); ++i) {
      const fixtures::Exchange& exchange = step.exchanges.at(i);
      if (exchange.cancel_after) {
        if (!judge_cancellation(exchange, record.replies[i])) met = false;
      } else if (!judge(exchange, record.replies[i], reference_reply({index, i}, 0))) {
        met = false;
      }
    }
    return met;
  }

 private:
  conformance::Grading grading() const { return {settings_.strict, target_.advertises_binary()}; }

  // Returns the reference's reply of that turn, or its last if it gave fewer, or null.
  const transport::Reply* reference_reply(Place place, std::size_t turn) const {
    if (settings_.reference_replies == nullptr) return nullptr;
    const auto found = settings_.reference_replies->find(place);
    if (found == settings_.reference_replies->end() || found->second.empty()) return nullptr;
    return &found->second[std::min(turn, found->second.size() - 1)];
  }

  void add_proof(conformance::Finding& finding, const transport::Reply& reply,
                 const transport::Reply* from_reference) const {
    finding.evidence = conformance::evidence_of(reply);
    if (settings_.reference_replies != nullptr && settings_.expectations_only)
      finding.message.insert(0, "unlike the reference: ");
    if (from_reference != nullptr) finding.message += quote_reference(*from_reference);
  }

  bool judge_cancellation(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    if (reply.outcome == transport::Outcome::kCancelled) return true;
    const double milliseconds = std::chrono::duration<double, std::milli>(*exchange.cancel_after).count();
    conformance::Finding finding{
        exchange.expect.at,
        fmt::format("the request was to be cancelled after {:g} ms, but it ended before, with {}",
                    milliseconds, describe(reply))};
    finding.evidence = conformance::evidence_of(reply);
    result_.findings.push_back(std::move(finding));
    return false;
  }

  bool judge_stream(std::size_t index, const fixtures::Step& step, const transport::StreamReply& stream) {
    for (const std::vector<transport::Reply>& replies : stream.by_request) {
      if (std::ranges::any_of(replies, &transport::Reply::succeeded)) result_.inferred = true;
    }
    if (!stream.end.succeeded()) {
      conformance::Finding finding = finding_of_failure(step.at, stream.end);
      finding.message.insert(0, "the stream ended with ");
      add_proof(finding, stream.end, nullptr);
      result_.findings.push_back(std::move(finding));
      return false;
    }
    bool met = stream.strays.empty();
    if (!met) {
      result_.findings.push_back(
          {step.at, fmt::format("{} on the stream had no request's id; the first was {}",
                                count_of(stream.strays.size(), "message"), describe(stream.strays.front()))});
    }
    for (std::size_t i = 0; i < step.exchanges.size(); ++i) {
      if (!judge_responses({index, i}, step.exchanges[i], stream)) met = false;
    }
    return met;
  }

  void add_miscount(Place place, const fixtures::Exchange& exchange, std::size_t expected_count,
                    const transport::StreamReply& stream) {
    const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
    conformance::Finding finding = finding_of_miscount(exchange.expect.at, expected_count, replies);
    // A generated request has no line in a file to tell it from the others.
    if (settings_.generated && stream.by_request.size() > 1)
      finding.message.insert(
          0, fmt::format("request {} of {} on the stream: ", place.exchange + 1, stream.by_request.size()));
    const transport::Reply* from_reference = reference_reply(place, replies.size());
    if (replies.empty()) {
      // The end of a stream has the first request as its evidence, and no message of its own.
      add_proof(finding, stream.end, from_reference);
      finding.evidence->reply = {"the stream ended with OK"};
      if (place.exchange > 0) finding.evidence.reset();
    } else {
      add_proof(finding, replies.back(), from_reference);
    }
    result_.findings.push_back(std::move(finding));
  }

  bool judge_responses(Place place, fixtures::Exchange exchange, const transport::StreamReply& stream) {
    const std::vector<transport::Reply>& replies = stream.by_request[place.exchange];
    const std::size_t unlisted_count = settings_.generated ? replies.size() : 1;
    const std::vector<fixtures::ExpectedReply> expected =
        exchange.responses.value_or(std::vector(unlisted_count, exchange.expect));
    if (replies.size() != expected.size()) {
      add_miscount(place, exchange, expected.size(), stream);
      return false;
    }
    bool met = true;
    for (std::size_t turn = 0; turn < replies.size(); ++turn) {
      transport::Reply reply = replies[turn];
      // One of a decoupled model's responses need not have every output.
      reply.asked.inference->whole = !exchange.responses && !settings_.generated;
      exchange.expect = expected[turn];
      if (!judge(exchange, reply, reference_reply(place, turn))) met = false;
    }
    return met;
  }

  bool judge(const fixtures::Exchange& exchange, const transport::Reply& reply,
             const transport::Reply* from_reference) {
    if (reply.succeeded() && reply.asked.inference) result_.inferred = true;
    if (settings_.keep_outputs)
      result_.outputs.push_back(reply.response.ok() ? reply.response->outputs : std::vector<Tensor>());
    conformance::Findings breaches = broken_rules(exchange, reply);
    const bool is_our_own = settings_.generated || settings_.reference_replies != nullptr;
    conformance::Findings findings =
        judge_reply(exchange, reply, is_our_own ? Alternatives::kNearest : Alternatives::kEach);
    const bool explained =
        reply.succeeded() && !reply.response.ok() && !exchange.expect.error &&
        std::ranges::count(breaches, conformance::Severity::kFailure, &conformance::Finding::severity) > 0;
    if (explained && std::holds_alternative<InferRequest>(exchange.request)) findings.clear();

    if (const std::optional<std::string> absence = why_absent(exchange, reply, !findings.empty())) {
      // The absence is the cause of all else, whatever rule the step is about.
      conformance::Finding finding = conformance::finding_of(
          conformance::Symptom::kRefusal, exchange.expect.at, describe_absence(exchange, reply, *absence));
      finding.evidence = conformance::evidence_of(reply);
      result_.findings.push_back(std::move(finding));
      return false;
    }
    if (!findings.empty() && excuses_refusal(exchange, reply)) findings.clear();

    const conformance::Rule* const rule = conformance::find_rule(exchange.expect.rule);
    if (rule != nullptr) result_.checked_rules.set(conformance::index_of(*rule));
    for (conformance::Finding& finding : findings) {
      add_proof(finding, reply, from_reference);
      finding.rule = rule;
    }
    conformance::grade(findings, wire_, grading());
    conformance::append(result_.findings, findings);
    conformance::append(result_.findings, breaches);
    return findings.empty();
  }

  conformance::Findings broken_rules(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    if (settings_.expectations_only) return {};
    conformance::Judgement protocol = conformance::check_reply(reply);
    if (reply.response.ok() && expects_packed(exchange.expect))
      std::erase_if(protocol.findings, counts_elements);
    conformance::grade(protocol.findings, wire_, grading());
    for (conformance::Finding& finding : protocol.findings) finding.at = exchange.expect.at;
    result_.checked_rules |= protocol.checked;
    return std::move(protocol.findings);
  }

  // A model that is not there refuses everything. That meets only an expectation which names the very error.
  std::optional<std::string> why_absent(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                        bool unmet) {
    if (!reply.refused() || settings_.generated) return std::nullopt;
    if (expects_a_certain_error(exchange.expect) && (!unmet || reply.code != Code::kNotFound))
      return std::nullopt;
    return session_.why_absent(exchange.request, reply);
  }

  static std::string describe_absence(const fixtures::Exchange& exchange, const transport::Reply& reply,
                                      const std::string& absence) {
    if (!exchange.expect.allows_failure())
      return fmt::format("expected success, got {}\n{}", describe(reply), absence);
    return fmt::format(
        "{}\nso {} says nothing of the request; to expect an absent model, write 'error: not_found'", absence,
        describe(reply));
  }

  // Skips the case if another server has refused what the protocol leaves optional.
  bool excuses_refusal(const fixtures::Exchange& exchange, const transport::Reply& reply) {
    if (!target_.is_third_party() || !reply.refused() || reply.busy() || settings_.expectations_only)
      return false;
    if (settings_.strict && !settings_.generated) return false;
    const fixtures::WireSupport support = fixtures::wire_support_for(exchange, wire_);
    if (support.level != fixtures::WireSupport::Level::kOptional) return false;
    result_.skip({transport::may_refuse(wire_, support.what, reply)});
    return true;
  }

  Wire wire_;
  const Target& target_;
  Session& session_;
  RunSettings settings_;
  CaseResult& result_;
};

void judge_engine_if_seen(const fixtures::Step& step, const conformance::StepRecord& record,
                          CaseResult& result) {
  if (record.engine) {
    conformance::append(result.findings, judge_engine(step, *record.engine));
    result.device_calls.push_back(record.engine->device_calls);
  } else {
    for (const std::string& key : engine_expectations_of(step)) result.not_checked.insert(key);
  }
}

bool allows_a_failure(const fixtures::Case& scenario) {
  const auto may_fail = [](const fixtures::Exchange& exchange) {
    return exchange.cancel_after || exchange.expect.allows_failure() ||
           (exchange.responses &&
            std::ranges::any_of(*exchange.responses, &fixtures::ExpectedReply::allows_failure));
  };
  return std::ranges::any_of(scenario.steps, [&](const fixtures::Step& step) {
    return std::ranges::any_of(step.exchanges, may_fail);
  });
}

// The request that a breach has failed may be another model's, and that model may have hidden the error.
bool fails_the_case(const backends::Breach& breach, const fixtures::Case& scenario) {
  using Harm = backends::Breach::Harm;
  return breach.harm == Harm::kMisled ||
         (breach.harm == Harm::kFailedARequest && !allows_a_failure(scenario));
}

void add_model_notes(const ModelNotes& notes, const fixtures::Case& scenario, bool strict,
                     CaseResult& result) {
  for (const backends::Breach& breach : notes.breaches) {
    result.findings.push_back(
        {.at = scenario.at,
         .message = printable(fmt::format("model {}: {}", cite(breach.model), breach.text)),
         .rule = conformance::find_rule(breach.rule),
         .severity = strict || fails_the_case(breach, scenario) ? conformance::Severity::kFailure
                                                                : conformance::Severity::kWarning});
  }
  for (const std::string& model : notes.made_up) {
    result.caveats.insert(
        fmt::format("the outputs of model {} were made up, since it or a model that it calls has no runtime "
                    "here and no stubs",
                    cite(model)));
  }
}

Result<OpenResult> open_if_carried(const fixtures::Case& scenario, Wire wire, Target& target) {
  const fixtures::WireSupport support = fixtures::wire_support_for(scenario, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible ||
      (support.too_large && !target.is_third_party()))
    return OpenResult(conformance::Skip{fixtures::cannot_carry(wire, support)});
  return target.open(scenario, wire);
}

Status run_steps(const fixtures::Case& scenario, Wire wire, Target& target, RunSettings settings,
                 CaseResult& result) {
  OIP_ASSIGN(const OpenResult opening, open_if_carried(scenario, wire, target));
  if (settings.keep_failures && std::holds_alternative<SetupFailure>(opening))
    result.failures = {with_steps(scenario, wire, scenario.steps)};
  if (stops(opening, result)) return {};
  Session& session = *std::get<std::unique_ptr<Session>>(opening);
  // A broken rule does not end the case: it may be a known failure, which must not hide the later steps.
  const auto is_the_fixtures = [](const conformance::Finding& finding) { return finding.rule == nullptr; };
  CaseJudge judge(wire, target, session, settings, result);
  conformance::Conversation conversation = session.converse(wire, settings.patience, settings.keep_failures);
  for (std::size_t index = 0; index < scenario.steps.size(); ++index) {
    const fixtures::Step& step = scenario.steps[index];
    const conformance::StepRecord record = conversation.run(step);
    if (transport::interrupted()) break;
    if (const std::optional<conformance::Skip> skip = why_not_judged(step, record, settings.patience)) {
      result.skip(*skip);
      break;
    }

    const bool met = judge.judge_step(index, step, record);
    judge_engine_if_seen(step, record, result);
    if (!met || std::ranges::any_of(result.findings, is_the_fixtures) || !result.reason.empty()) break;
  }
  conversation.end();
  const std::vector<std::string> device_faults = session.close();
  OIP_TRY(transport::check_not_interrupted());
  add_model_notes(session.model_notes(), scenario, settings.strict, result);
  for (const std::string& fault : device_faults)
    result.findings.push_back(
        conformance::finding_of(conformance::Symptom::kDevice, scenario.at, "device: " + fault));
  if (settings.keep_failures && !result.findings.empty())
    result.failures = {with_steps(scenario, wire, conversation.steps_with_replies())};
  return {};
}

}  // namespace

Status run_case(const fixtures::Case& scenario, Wire wire, Target& target, RunSettings settings,
                CaseResult& result) {
  if (scenario.read_whole) {
    OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole, scenario.read_whole());
    return run_case(*whole, wire, target, settings, result);
  }
  settings.strict = settings.strict || scenario.strict;
  if (scenario.oracles.empty()) return run_steps(scenario, wire, target, settings, result);
  for (const backends::ModelSpec& oracle : scenario.oracles) {
    const std::optional<OpenResult> opening = prepare_model(oracle);
    if (!opening || !stops(*opening, result)) continue;
    // The user has asked for this server's outputs to be checked, and they were not.
    if (target.is_third_party() && !scenario.built_in)
      result.skip_cause = conformance::Skip::Cause::kNoVerdict;
    return {};
  }
  OIP_ASSIGN(Consultation answers, consult_oracles(scenario));
  if (!answers.setback.has_ended()) return run_steps(answers.scenario, wire, target, settings, result);
  result.skip({answers.setback.reason, answers.setback.skip_cause});
  result.findings = std::move(answers.setback.findings);
  return {};
}

bool stops(const OpenResult& opening, CaseResult& result) {
  if (const auto* skip = std::get_if<conformance::Skip>(&opening)) result.skip(*skip);
  if (const auto* setup_failure = std::get_if<SetupFailure>(&opening))
    result.findings.push_back({result.at, printable(setup_failure->reason)});
  return !std::holds_alternative<std::unique_ptr<Session>>(opening);
}

std::optional<conformance::Skip> why_not_judged(const fixtures::Step& step,
                                                const conformance::StepRecord& record,
                                                transport::Patience patience) {
  if (!record.skip_reason.empty()) return conformance::Skip{record.skip_reason};
  // The embedded mock has nobody else to serve, so its refusals are answers.
  if (patience == transport::Patience::kIfTold || record.engine) return std::nullopt;
  const auto passes_over = [](const transport::Reply& reply) {
    return (reply.busy() && !reply.busy_for_good) || reply.too_large_to_take();
  };
  if (record.stream && passes_over(record.stream->end))
    return conformance::Skip{transport::turns_away(record.stream->end),
                             conformance::Skip::Cause::kTurnedAway};
  for (std::size_t i = 0; i < record.replies.size(); ++i) {
    if (passes_over(record.replies[i]) && !conformance::expects_to_be_turned_away(step.exchanges[i].expect))
      return conformance::Skip{transport::turns_away(record.replies[i]),
                               conformance::Skip::Cause::kTurnedAway};
  }
  return std::nullopt;
}

fixtures::Case with_steps(fixtures::Case scenario, Wire wire, std::vector<fixtures::Step> steps) {
  scenario.wires = {wire};
  scenario.steps = std::move(steps);
  return scenario;
}

}  // namespace oipcheck::harness
