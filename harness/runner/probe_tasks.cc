#include "harness/runner/probe_tasks.h"

#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

// For each rule and transport. It bounds the time that a server which hangs can cost.
constexpr int kMaxTimeouts = 2;

class ProbeRunner {
 public:
  ProbeRunner(RemotePeer& peer, Grading grading) : peer_(peer), grading_(grading) {}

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
  std::map<std::pair<std::string_view, Transport>, int> timeouts_;
};

}  // namespace

std::vector<Task> probe_tasks(const Survey& survey, RemotePeer& peer, bool strict) {
  const auto runner = std::make_shared<ProbeRunner>(peer, Grading{strict, survey.binary_advertised});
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

}  // namespace oipcheck
