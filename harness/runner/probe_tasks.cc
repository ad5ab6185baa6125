#include "harness/runner/probe_tasks.h"

#include "conformance/probes/repro_steps.h"
#include "harness/runner/stand_in.h"
#include "transport/endpoint/asked.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck {
namespace {

// For each rule and transport. It bounds the time that a server which hangs can cost.
constexpr int kMaxTimeouts = 2;

std::string full_name_of(const Probe& probe) { return fmt::format("{}/{}", probe.rule->id, probe.name); }

Case failure_of(const Probe& probe, const Subject& subject, Wire wire, std::span<const Turn> record,
                const Findings& findings) {
  ReproSteps repro = repro_steps(record, wire, findings);
  Case scenario{.wires = {wire}, .steps = std::move(repro.steps)};
  if (!repro.complete)
    scenario.probe = {full_name_of(probe), subject.name, subject.echo, subject.sample, subject.version};
  if (scenario.steps.empty())
    scenario.steps = {{.exchanges = {{request_for({Action::kLive}, transport_of(wire))}}}};
  add_stand_in(subject, scenario);
  return scenario;
}

class ProbeRunner {
 public:
  ProbeRunner(RemoteServer& server, const Survey& survey, RunSettings settings)
      : server_(server),
        grading_{settings.strict, survey.binary_advertised},
        keeps_failures_(settings.keep_failures) {}

  Status run(const Probe& probe, const Subject& subject, Wire wire, CaseResult& result) {
    int& timeouts = timeouts_[{probe.rule->id, transport_of(wire)}];
    if (timeouts == kMaxTimeouts) {
      result.skip({"earlier probes of the rule timed out"});
      return {};
    }
    OIP_TRY(server_.check_alive(wire));
    OIP_TRY(check_not_stuck());
    TrialResult trial = Trial::run(probe.script, probe.rule, wire, subject, server_, keeps_failures_);
    if (trial.skip.cause == Skip::Cause::kTurnedAway) check_whether_it_lasts(subject, wire, trial);
    OIP_TRY(check_not_interrupted());
    timeouts += trial.timed_out ? 1 : 0;
    if (trial.timed_out && subject.works(wire)) suspect_ = {&subject, wire};
    result.skip(std::move(trial.skip));
    result.inferred = trial.inferred;
    result.checked_rules = trial.judgement.checked;
    result.findings = std::move(trial.judgement.findings);
    Grading grading = grading_;
    grading.extension_advertised = subject.advertises(probe.extension);
    grade(result.findings, wire, grading);
    if (keeps_failures_ && result.has(Severity::kFailure))
      result.failures = {failure_of(probe, subject, wire, trial.record, result.findings)};
    return {};
  }

 private:
  // The probe has given back all that it held. If even the plain request is now turned away for good, that
  // finding takes the place of the probe's skip, once for each model and transport.
  void check_whether_it_lasts(const Subject& subject, Wire wire, TrialResult& trial) {
    const std::pair key(&subject, transport_of(wire));
    if (!subject.works(wire) || !trial.judgement.findings.empty() || busy_for_good_.contains(key)) return;
    TrialResult check =
        Trial::run(require_not_busy_for_good, "infer.ok", wire, subject, server_, keeps_failures_);
    if (!check.judgement.findings.empty()) {
      busy_for_good_.insert(key);
      trial = std::move(check);
    } else if (const std::optional<Reply> refusal = steady_refusal(subject, wire)) {
      busy_for_good_.insert(key);
      trial.skip = {turns_away(*refusal) + std::string(kForTooLong), Skip::Cause::kNoVerdict};
    }
  }

  std::optional<Reply> steady_refusal(const Subject& subject, Wire wire) {
    Reply reply;
    for (int turn = 0; turn < kTriesOfARefusal; ++turn) {
      reply = server_.send(*subject.plain, {.wire = wire, .patience = Patience::kNone});
      if (!reply.busy()) return std::nullopt;
    }
    return reply;
  }

  // A stuck model behind a live server would otherwise cost a timeout, and a finding, for every rule.
  Status check_not_stuck() {
    if (!suspect_) return {};
    const auto [subject, wire] = *std::exchange(suspect_, std::nullopt);
    const Reply reply = server_.send(*subject->plain, {wire});
    if (reply.outcome != Outcome::kTimeout) return {};
    return unavailable("model {} has stopped answering: {}", cite(subject->name), reply.message);
  }

  std::optional<std::pair<const Subject*, Wire>> suspect_;
  std::set<std::pair<const Subject*, Transport>> busy_for_good_;
  RemoteServer& server_;
  Grading grading_;
  bool keeps_failures_;
  std::map<std::pair<std::string_view, Transport>, int> timeouts_;
};

}  // namespace

std::vector<Task> probe_tasks(const Survey& survey, RemoteServer& server, RunSettings settings) {
  const auto runner = std::make_shared<ProbeRunner>(server, survey, settings);
  std::vector<Task> tasks;
  for (const Probe& probe : all_probes()) {
    for (const Subject& subject :
         std::span(survey.subjects).first(probe.per_model ? survey.subjects.size() : 1)) {
      for (const Wire wire : probe.wires) {
        tasks.push_back({{.id = probe.id(subject.name, wire), .wire = std::string(name_of(wire))},
                         wire,
                         [runner, &probe, &subject, wire](CaseResult& result) {
                           return runner->run(probe, subject, wire, result);
                         }});
      }
    }
  }
  return tasks;
}

const Probe* find_probe(std::string_view name) {
  const auto found =
      std::ranges::find_if(all_probes(), [&](const Probe& probe) { return full_name_of(probe) == name; });
  return found == all_probes().end() ? nullptr : &*found;
}

Status run_probe_case(const Case& scenario, Wire wire, RemoteServer& server, const RemoteTerms& terms,
                      RunSettings settings, CaseResult& result) {
  const ProbeCall& call = *scenario.probe;
  OIP_TRY(server.check_alive(wire));
  const Result<Survey> found =
      survey(server, std::array{ModelChoice{call.model, call.echo, call.sample, terms.may, call.version}});
  OIP_TRY(check_not_interrupted());
  if (found.status().code() == Code::kNotFound) {
    const std::string& why = found.status().message();
    stops(terms.skips_missing_models ? Opening(Skip{why}) : Opening(Unfit{why}), result);
    return {};
  }
  OIP_TRY(found.status());
  settings.strict = settings.strict || scenario.strict;
  OIP_TRY(ProbeRunner(server, *found, settings)
              .run(*find_probe(call.name), found->subjects.front(), wire, result));
  for (Finding& finding : result.findings) finding.at = scenario.at;
  // Here the user has asked for this very probe, so it is listed even if it does not apply.
  if (is_inapplicable(result.skip_cause)) result.skip_cause = Skip::Cause::kOther;
  return {};
}

}  // namespace oipcheck
