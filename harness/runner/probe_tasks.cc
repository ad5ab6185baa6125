#include "harness/runner/probe_tasks.h"

#include "conformance/probes/repro_steps.h"
#include "harness/runner/repro_model.h"
#include "transport/endpoint/interruption.h"
#include "transport/endpoint/request_summary.h"

namespace oipcheck::harness {
namespace {

// For each rule and transport. It bounds the time that a server which hangs can cost.
constexpr int kMaxTimeouts = 2;

std::string full_name_of(const conformance::Probe& probe) {
  return fmt::format("{}/{}", probe.rule->id, probe.name);
}

fixtures::Case failure_of(const conformance::Probe& probe, const conformance::ModelUnderTest& tested,
                          Wire wire, std::span<const conformance::Turn> record,
                          const conformance::Findings& findings) {
  conformance::ReproSteps repro = conformance::repro_steps(record, wire, findings);
  fixtures::Case scenario{.wires = {wire}, .steps = std::move(repro.steps)};
  if (!repro.complete)
    scenario.probe = {full_name_of(probe), tested.name, tested.echo, tested.sample, tested.version};
  if (scenario.steps.empty())
    scenario.steps = {{.exchanges = {{transport::request_for({Action::kLive}, transport_of(wire))}}}};
  add_repro_model(tested, scenario);
  return scenario;
}

class ProbeRunner {
 public:
  ProbeRunner(RemoteServer& server, const conformance::Survey& survey, RunSettings settings)
      : server_(server),
        grading_{settings.strict, survey.binary_advertised},
        keeps_failures_(settings.keep_failures) {}

  Status run(const conformance::Probe& probe, const conformance::ModelUnderTest& tested, Wire wire,
             CaseResult& result) {
    if (const std::optional<conformance::Skip> skip = why_not_run(probe, tested, wire)) {
      result.skip(*skip);
      return {};
    }
    conformance::ProbeResult outcome;
    Status alive = server_.check_alive(wire);
    if (alive.ok()) {
      outcome = conformance::ProbeContext::run(probe.script, probe.rule, wire, tested, server_,
                                               keeps_failures_, why_held_back(probe, tested, wire));
      alive = server_.check_alive(wire);
    } else {
      outcome.last_straw = dropped_in_the_survey(tested);
    }
    OIP_TRY(transport::check_not_interrupted());
    if (alive.ok()) {
      check_the_model(tested, wire, outcome);
    } else {
      if (!outcome.last_straw) return alive;
      blame_the_last_straw("server.survives", "after this request, " + alive.message(), outcome);
    }
    OIP_TRY(transport::check_not_interrupted());
    if (outcome.timed_out) ++timeouts_[{probe.rule->id, transport_of(wire)}];
    for (const conformance::Finding& finding : outcome.judgement.findings)
      broken_rules_[{&tested, transport_of(wire)}].set(conformance::index_of(*finding.rule));
    result.skip(std::move(outcome.skip));
    result.inferred = outcome.inferred;
    result.caveats = std::move(outcome.caveats);
    result.checked_rules = outcome.judgement.checked;
    result.findings = std::move(outcome.judgement.findings);
    conformance::Grading grading = grading_;
    grading.extension_advertised = probe.finds_its_extension || tested.advertises(probe.extension);
    conformance::grade(result.findings, wire, grading);
    if (keeps_failures_ && result.has(conformance::Severity::kFailure))
      result.failures = {failure_of(probe, tested, wire, outcome.record, result.findings)};
    return alive;
  }

 private:
  using ModelOnTransport = std::pair<const conformance::ModelUnderTest*, Transport>;

  std::optional<conformance::Skip> why_not_run(const conformance::Probe& probe,
                                               const conformance::ModelUnderTest& tested, Wire wire) {
    const conformance::RuleSet& broken = broken_rules_[{&tested, transport_of(wire)}];
    const auto is_broken = [&](conformance::RuleId rule) {
      return broken.test(conformance::index_of(*rule));
    };
    // Should a known failure excuse the finding, the run must still not pass on so little.
    if (probe.per_model && (is_broken("server.survives") || is_broken("sequence.slots-return")))
      return conformance::Skip{fmt::format("model {} has stopped answering", cite(tested.name)),
                               conformance::Skip::Cause::kNoVerdict};
    if (timeouts_[{probe.rule->id, transport_of(wire)}] == kMaxTimeouts)
      return conformance::Skip{"earlier probes of the rule timed out"};
    return std::nullopt;
  }

  std::optional<conformance::Skip> why_held_back(const conformance::Probe& probe,
                                                 const conformance::ModelUnderTest& tested, Wire wire) {
    for (const conformance::RuleId rule : probe.presupposes) {
      if (broken_rules_[{&tested, transport_of(wire)}].test(conformance::index_of(*rule)))
        return conformance::Skip{fmt::format("it can be checked once {} is kept", rule->id)};
    }
    return std::nullopt;
  }

  static std::optional<transport::Reply> dropped_in_the_survey(const conformance::ModelUnderTest& tested) {
    for (const auto& [wire, form] : tested.forms) {
      if (form.was_sent() && form.reply.outcome == transport::Outcome::kDropped) return form.reply;
    }
    return std::nullopt;
  }

  // All else that the probe has found is only a consequence.
  static void blame_the_last_straw(conformance::RuleId rule, std::string message,
                                   conformance::ProbeResult& outcome) {
    if (!outcome.last_straw->on_rest() && !outcome.last_straw->asked.route)
      message += "\nit was on a stream, of which only the first request is shown";
    outcome.judgement = {};
    outcome.judgement.add(rule, {.message = std::move(message)}, *outcome.last_straw);
  }

  // Finds out whether the probe has left the model answering.
  void check_the_model(const conformance::ModelUnderTest& tested, Wire wire,
                       conformance::ProbeResult& outcome) {
    if (outcome.skip.cause == conformance::Skip::Cause::kTurnedAway) {
      check_whether_it_lasts(tested, wire, outcome);
    } else if (outcome.last_straw && (outcome.timed_out || !outcome.judgement.findings.empty()) &&
               tested.works(wire)) {
      check_not_broken_down(tested, wire, outcome);
    }
  }

  // A broken model behind a live server would otherwise cost a finding, and perhaps a timeout, for every
  // rule.
  void check_not_broken_down(const conformance::ModelUnderTest& tested, Wire wire,
                             conformance::ProbeResult& outcome) {
    transport::Reply reply;
    for (int turn = 0; turn < kTriesOfARefusal && reply.outcome != transport::Outcome::kTimeout; ++turn) {
      reply = server_.send(*tested.plain, {wire});
      if (reply.succeeded() || reply.turned_away() || reply.outcome == transport::Outcome::kCancelled) return;
    }
    // The plain request of such a model starts a sequence, and nothing else is open by now.
    const bool lacks_a_slot = tested.keeps_state() && reply.code != Code::kInternal;
    const conformance::RuleId rule =
        lacks_a_slot ? conformance::RuleId("sequence.slots-return") : conformance::RuleId("server.survives");
    blame_the_last_straw(
        rule,
        fmt::format("from this request on, model {} has stopped answering; a plain request gets {}",
                    cite(tested.name), describe(reply)),
        outcome);
  }

  // The probe has given back all that it held. If even the plain request is now turned away for good, that
  // finding takes the place of the probe's skip, once for each model and transport.
  void check_whether_it_lasts(const conformance::ModelUnderTest& tested, Wire wire,
                              conformance::ProbeResult& outcome) {
    const std::pair key(&tested, transport_of(wire));
    if (!tested.works(wire) || !outcome.judgement.findings.empty() || busy_for_good_.contains(key)) return;
    conformance::ProbeResult check = conformance::ProbeContext::run(
        conformance::require_not_busy_for_good, "infer.ok", wire, tested, server_, keeps_failures_);
    if (!check.judgement.findings.empty()) {
      busy_for_good_.insert(key);
      outcome = std::move(check);
    } else if (const std::optional<transport::Reply> refusal = steady_refusal(tested, wire)) {
      busy_for_good_.insert(key);
      outcome.skip = {transport::turns_away(*refusal) + std::string(kForTooLong),
                      conformance::Skip::Cause::kNoVerdict};
    }
  }

  std::optional<transport::Reply> steady_refusal(const conformance::ModelUnderTest& tested, Wire wire) {
    transport::Reply reply;
    for (int turn = 0; turn < kTriesOfARefusal; ++turn) {
      reply = server_.send(*tested.plain, {.wire = wire, .patience = transport::Patience::kNone});
      if (!reply.busy()) return std::nullopt;
    }
    return reply;
  }

  std::map<ModelOnTransport, conformance::RuleSet> broken_rules_;
  std::set<ModelOnTransport> busy_for_good_;
  RemoteServer& server_;
  conformance::Grading grading_;
  bool keeps_failures_;
  std::map<std::pair<std::string_view, Transport>, int> timeouts_;
};

}  // namespace

std::vector<Task> probe_tasks(const conformance::Survey& survey, RemoteServer& server, RunSettings settings) {
  const auto runner = std::make_shared<ProbeRunner>(server, survey, settings);
  std::vector<Task> tasks;
  for (const conformance::Probe& probe : conformance::all_probes()) {
    for (const conformance::ModelUnderTest& tested :
         std::span(survey.models).first(probe.per_model ? survey.models.size() : 1)) {
      for (const Wire wire : probe.wires) {
        tasks.push_back({{.id = probe.id(tested.name, wire), .wire = std::string(name_of(wire))},
                         wire,
                         [runner, &probe, &tested, wire](CaseResult& result) {
                           return runner->run(probe, tested, wire, result);
                         }});
      }
    }
  }
  return tasks;
}

const conformance::Probe* find_probe(std::string_view name) {
  const auto found = std::ranges::find_if(conformance::all_probes(), [&](const conformance::Probe& probe) {
    return full_name_of(probe) == name;
  });
  return found == conformance::all_probes().end() ? nullptr : &*found;
}

Status run_probe_case(const fixtures::Case& scenario, Wire wire, RemoteServer& server,
                      const RemoteTerms& terms, RunSettings settings, CaseResult& result) {
  const fixtures::ProbeCall& call = *scenario.probe;
  OIP_TRY(server.check_alive(wire));
  const Result<conformance::Survey> found =
      conformance::survey(server, std::array{conformance::ModelChoice{call.model, call.echo, call.sample,
                                                                      terms.permissions, call.version}});
  OIP_TRY(transport::check_not_interrupted());
  if (found.status().code() == Code::kNotFound) {
    const std::string& why = found.status().message();
    stops(terms.skips_missing_models ? OpenResult(conformance::Skip{why}) : OpenResult(SetupFailure{why}),
          result);
    return {};
  }
  OIP_TRY(found.status());
  settings.strict = settings.strict || scenario.strict;
  OIP_TRY(
      ProbeRunner(server, *found, settings).run(*find_probe(call.name), found->models.front(), wire, result));
  for (conformance::Finding& finding : result.findings) finding.at = scenario.at;
  // Here the user has asked for this very probe, so it is listed even if it does not apply.
  if (conformance::is_inapplicable(result.skip_cause)) result.skip_cause = conformance::Skip::Cause::kOther;
  return {};
}

}  // namespace oipcheck::harness
