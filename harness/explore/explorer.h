#pragma once

// The explorer sends plans until its budget is spent, and shrinks those that fail. It has one task for each
// model, theme and wire form, and these share the budget evenly. Use it from one thread.

#include "harness/explore/generator.h"
#include "harness/explore/plan_runner.h"
#include "harness/runner/runner.h"

namespace oipcheck::harness {

struct Budget {
  std::size_t requests = 0;
  std::chrono::duration<double> time{0};
};

class Explorer {
 public:
  using TaskCount = std::function<std::size_t()>;

  Explorer(Target& target, RunSettings settings, std::uint64_t seed, Budget budget, TaskCount tasks_left)
      : runner_(target, settings),
        saves_failures_(settings.keep_failures),
        seed_(seed),
        left_(budget),
        tasks_left_(std::move(tasks_left)) {}

  // The model and the explorer must outlive the tasks, which note in the model what varies.
  std::vector<Task> tasks_for(ExploredModel& explored);

  // If the server was lost in the survey, and the model's plain request is what it dropped, this returns the
  // task that reports so.
  std::optional<Task> task_for_a_fatal_survey(const ExploredModel& explored, const Status& loss);

 private:
  Status run_task(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result);
  Status explore(ExploredModel& explored, Wire wire, Theme theme, CaseResult& result);
  Status check_whether_it_lasts(const ExploredModel& explored, Wire wire, CaseResult& result);
  Result<bool> adopt(const ExploredModel& explored, const Plan& plan, Failure& failure);
  Result<bool> has_an_excuse(const ExploredModel& explored, Failure failure, bool was_slow,
                             CaseResult& result);
  Status shrink(const ExploredModel& explored, const Plan& earlier, Failure& failure);
  Status follow_up(const ExploredModel& explored, const Plan& earlier, Failure failure, CaseResult& result);
  void report(const ExploredModel& explored, Failure failure, CaseResult& result) const;

  PlanRunner runner_;
  bool saves_failures_;
  std::uint64_t seed_;
  Budget left_;
  TaskCount tasks_left_;
  std::set<const ExploredModel*> begun_;  // These models have had some of the budget.
  std::set<std::pair<const ExploredModel*, Transport>> busy_for_good_;
  // For the signature of each cause that has been reported, this has the reason to skip a case that finds it.
  std::map<std::string, std::string> reported_;
};

}  // namespace oipcheck::harness
