#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "harness/runner/results.h"
#include "harness/runner/run_case.h"
#include "harness/targets/target.h"

namespace oipcheck {

// An empty list lets everything through.
struct Selection {
  std::vector<std::string> filters;
  std::vector<Wire> wires;

  bool includes(const std::string& id, Wire wire) const;
};

// A fixture's case or a probe, on one wire form.
struct Task {
  CaseResult blank;
  Wire wire = Wire::kDirect;
  // Fills in the findings, or the reason for a skip. An error means that the target is lost.
  std::function<Status(CaseResult&)> run;
  bool loads_a_library = false;
};

// An exception becomes an error.
Status run_guarded(const Task& task, CaseResult& result);

// The cases and the target must outlive the tasks.
std::vector<Task> fixture_tasks(std::span<const Case> cases, Target& target, RunSettings settings = {});

// If the target is lost, the tasks that are left are skipped. `on_result` gets each result at once, and may
// change it.
RunResult run_tasks(std::span<const Task> tasks, const std::function<void(CaseResult&)>& on_result = nullptr);

}  // namespace oipcheck
