#pragma once

// The plan runner turns a plan into a case, asks the reference about it, sends it and judges the replies. It
// also notices if the server does not survive a request. Use it from one thread.

#include "harness/explore/failure.h"

namespace oipcheck::harness {

// An error from any of its calls means that a server is lost.
class PlanRunner {
 public:
  using FindingTest = std::function<bool(const conformance::Finding&)>;

  // The target must outlive it.
  PlanRunner(Target& target, RunSettings settings) : target_(target), settings_(settings) {
    settings_.keep_failures = true;
  }

  // A plan that is not valid, or cannot be judged, gets a reason and no findings.
  Result<CaseResult> run(const ExploredModel& explored, const Plan& plan);

  // This is like run(). But if there is a difference that `is_new`, it first finds out which outputs the
  // reference does not repeat, and notes in the model that they are set aside.
  Result<CaseResult> run_and_learn(ExploredModel& explored, const Plan& plan, const FindingTest& is_new);

  Result<CaseResult> run_plain(const ExploredModel& explored, Wire wire, transport::Patience patience);

  // Returns the last plan that the model got, which may have left something behind in the server.
  const Plan& last_sent(const ExploredModel& explored) { return last_sent_[&explored]; }

  // After an error, this has the request that the server did not survive, if that is known.
  const std::optional<Failure>& death() const { return death_; }

 private:
  Result<CaseResult> run(const ExploredModel& explored, const Plan& plan, Consultation& answers);
  Status check_survival(const ExploredModel& explored, const CaseResult& result);
  void prepend_last_plan(const ExploredModel& explored, Failure& death);

  Target& target_;
  RunSettings settings_;
  std::map<const ExploredModel*, Plan> last_sent_;
  std::optional<Failure> death_;
};

}  // namespace oipcheck::harness
