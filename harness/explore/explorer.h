#pragma once

#include "harness/explore/generator.h"
#include "harness/runner/runner.h"

namespace oipcheck::harness {

struct Budget {
  std::size_t requests = 0;
  std::chrono::duration<double> time{0};
};

// Sends plans until the budget is spent, and shrinks those that fail. The tasks share the budget evenly.
class Explorer {
 public:
  using TaskCount = std::function<std::size_t()>;

  Explorer(Target& target, RunSettings settings, std::uint64_t seed, Budget budget, TaskCount tasks_left)
      : target_(target),
        settings_(settings),
        seed_(seed),
        left_(budget),
        tasks_left_(std::move(tasks_left)) {}

  // One for each theme and form. The model and this must outlive them, and they note in it what varies.
  std::vector<Task> tasks_for(ExploredModel& explored);

 private:
  struct Failure {
    Plan plan;
    conformance::Finding finding;
    fixtures::Case scenario;
  };

  Status explore(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result);
  // A plan that is not valid, or cannot be judged, has a reason and no findings.
  Result<CaseResult> try_plan(const ExploredModel& explored, const Plan& plan);
  // The same, after setting aside the outputs that differ only because the reference does not repeat them.
  Result<CaseResult> judge_plan(ExploredModel& explored, const Plan& plan);
  Status check_whether_it_lasts(const ExploredModel& explored, Wire wire, CaseResult& result);
  // Whether it shows the same symptom twice in a row, which a leftover of an earlier plan would not.
  Result<bool> adopt(const ExploredModel& explored, const Plan& plan, Failure& failure);
  Status shrink(const ExploredModel& explored, const Plan& earlier, Failure& failure);
  Status follow_up(const ExploredModel& explored, const Plan& earlier, Failure failure, CaseResult& result);

  Target& target_;
  RunSettings settings_;
  std::uint64_t seed_;
  Budget left_;
  TaskCount tasks_left_;
  std::map<const ExploredModel*, Plan> last_sent_;
  std::set<std::pair<const ExploredModel*, Transport>> busy_for_good_;
  std::map<std::string, std::string> excuses_;  // For not reporting a symptom again, by its signature.
};

}  // namespace oipcheck::harness
