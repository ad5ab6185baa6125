#pragma once

// The runner takes the cases or probes of a command as tasks, chooses among them, and runs them in turn.

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/runner/results.h"
#include "harness/runner/run_case.h"
#include "harness/targets/target.h"

namespace oipcheck::harness {

// An empty list lets everything through.
struct Selection {
  std::vector<std::string> filters;
  std::vector<Wire> wires;

  std::size_t shard = 1;
  std::size_t shard_count = 1;

  // This takes no account of the shard.
  bool includes(const std::string& id, Wire wire) const;
  // A filter that matches none of the ids, if there is one. It is most likely misspelt.
  std::optional<std::string> idle_filter(std::span<const std::string> ids) const;
  // The shards take the cases in turn, by the order of their ids. A case's forms stay together.
  std::set<std::string> shard_of(std::span<const std::string> ids) const;
};

// A fixture's case or a probe, on one wire form.
struct Task {
  CaseResult blank;
  Wire wire = Wire::kDirect;
  // Fills in the findings, or the reason for a skip. An error means that the target is lost. If a failure
  // comes with that error, the case has brought the server down, and the run counts as failed and not as
  // broken.
  std::function<Status(CaseResult&)> run;
  bool loads_a_library = false;
  const fixtures::Case* scenario = nullptr;  // If it has one.
  bool independent = false;                  // It may run while others of this kind do.
};

// An exception becomes an error.
Status run_guarded(const Task& task, CaseResult& result);

// Returns the result of a case that has yet to run.
CaseResult blank_result(const fixtures::Case& scenario, Wire wire);

// The cases and the target must outlive the tasks.
std::vector<Task> fixture_tasks(std::span<const fixtures::Case> cases, Target& target,
                                RunSettings settings = {});

// Runs up to `jobs` independent tasks at once, and any other alone. If the target is lost, the tasks that are
// left are skipped. `on_result` gets the results in the tasks' order, on the calling thread, and may change
// them.
RunResult run_tasks(std::span<const Task> tasks, const std::function<void(CaseResult&)>& on_result = nullptr,
                    std::size_t jobs = 1);

}  // namespace oipcheck::harness
