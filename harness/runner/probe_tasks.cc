#include "harness/runner/probe_tasks.h"

#include "conformance/checks/asked.h"
#include "harness/runner/stand_in.h"

namespace oipcheck {
namespace {

// For each rule and transport. It bounds the time that a server which hangs can cost.
constexpr int kMaxTimeouts = 2;

std::string full_name_of(const Probe& probe) { return fmt::format("{}/{}", probe.rule->id, probe.name); }

Case failure_of(const Probe& probe, const Subject& subject, Wire wire, const TrialLog& log,
                const Findings& findings) {
  TrialLog::Retelling retelling = log.retell(findings);
  Case scenario{.wires = {wire}, .steps = std::move(retelling.steps)};
  if (!retelling.complete) scenario.probe = {full_name_of(probe), subject.name, subject.echo, subject.sample};
  if (scenario.steps.empty())
    scenario.steps = {{.exchanges = {{request_for({Action::kLive}, transport_of(wire))}}}};
  add_stand_in(subject, scenario);
  return scenario;
}

class ProbeRunner {
 public:
  ProbeRunner(RemotePeer& peer, const Survey& survey, RunSettings settings)
      : peer_(peer),
        grading_{settings.strict, survey.binary_advertised},
        keeps_failures_(settings.keep_failures) {}

  Status run(const Probe& probe, const Subject& subject, Wire wire, CaseResult& result) {
    int& timeouts = timeouts_[{probe.rule->id, transport_of(wire)}];
    if (timeouts == kMaxTimeouts) {
      result.reason = "earlier probes of the rule timed out";
      return {};
    }
    OIP_TRY(peer_.check_alive(wire));
    OIP_TRY(check_not_stuck());
    TrialResult trial = Trial::run(probe.script, probe.rule, wire, subject, peer_);
    timeouts += trial.timed_out ? 1 : 0;
    if (trial.timed_out && subject.works(wire)) suspect_ = {&subject, wire};
    result.reason = std::move(trial.skip_reason);
    result.checked_rules = trial.judgement.checked;
    result.findings = std::move(trial.judgement.findings);
    Grading grading = grading_;
    grading.extension_advertised = subject.advertises(probe.extension);
    grade(result.findings, wire, grading);
    if (keeps_failures_ && result.has(Severity::kFailure))
      result.failures = {failure_of(probe, subject, wire, trial.log, result.findings)};
    return {};
  }

 private:
  // A stuck model behind a live server would otherwise cost a timeout, and a finding, for every rule.
  Status check_not_stuck() {
    if (!suspect_) return {};
    const auto [subject, wire] = *std::exchange(suspect_, std::nullopt);
    const Reply reply = peer_.send(*subject->plain, wire, JsonLayout::kFlat);
    if (reply.outcome != Outcome::kTimeout) return {};
    return unavailable("model {} has stopped answering: {}", cite(subject->name), reply.message);
  }

  std::optional<std::pair<const Subject*, Wire>> suspect_;
  RemotePeer& peer_;
  Grading grading_;
  bool keeps_failures_;
  std::map<std::pair<std::string_view, Transport>, int> timeouts_;
};

}  // namespace

std::vector<Task> probe_tasks(const Survey& survey, RemotePeer& peer, RunSettings settings) {
  const auto runner = std::make_shared<ProbeRunner>(peer, survey, settings);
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

Status run_probe_case(const Case& scenario, Wire wire, RemotePeer& peer, Permissions may,
                      RunSettings settings, CaseResult& result) {
  const ProbeCall& call = *scenario.probe;
  OIP_TRY(peer.check_alive(wire));
  const Result<Survey> found = survey(peer, std::array{ModelChoice{call.model, call.echo, call.sample, may}});
  if (found.status().code() == Code::kNotFound) result.reason = found.status().message();
  if (!found.ok()) return result.reason.empty() ? found.status() : Status();
  settings.strict = settings.strict || scenario.strict;
  OIP_TRY(
      ProbeRunner(peer, *found, settings).run(*find_probe(call.name), found->subjects.front(), wire, result));
  for (Finding& finding : result.findings) finding.at = scenario.at;
  return {};
}

}  // namespace oipcheck
