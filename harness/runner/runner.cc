#include "harness/runner/runner.h"

#include <atomic>
#include <chrono>

#include "backends/tensor/text.h"
#include "fixtures/format/known_failures.h"
#include "harness/runner/run_in_order.h"
#include "harness/targets/needs.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {

namespace {

struct Performed {
  CaseResult result;
  Status status;
};

}  // namespace

Status run_guarded(const Task& task, CaseResult& result) {
  try {
    return task.run(result);
  } catch (const std::exception& error) {
    return internal_error("the harness failed in {}: {}", result.id, printable(error.what()));
  }
}

bool Selection::includes(const std::string& id, Wire wire) const {
  const auto matches_id = [&](const std::string& filter) { return fixtures::glob_matches(filter, id); };
  return (wires.empty() || std::ranges::count(wires, wire) > 0) &&
         (filters.empty() || std::ranges::any_of(filters, matches_id));
}

std::optional<std::string> Selection::idle_filter(std::span<const std::string> ids) const {
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(ids, [&](const std::string& id) { return fixtures::glob_matches(filter, id); }))
      return filter;
  }
  return std::nullopt;
}

std::set<std::string> Selection::shard_of(std::span<const std::string> ids) const {
  std::map<std::string_view, std::vector<std::string>> by_case;
  for (const std::string& id : ids) by_case[std::string_view(id).substr(0, id.rfind('/'))].push_back(id);
  std::set<std::string> own;
  for (std::size_t turn = 0; const auto& [name, forms] : by_case) {
    if (turn++ % shard_count + 1 == shard) own.insert(forms.begin(), forms.end());
  }
  return own;
}

CaseResult blank_result(const fixtures::Case& scenario, Wire wire) {
  return {.id = scenario.id_on(wire),
          .wire = std::string(name_of(wire)),
          .file = scenario.file,
          .built_in = scenario.built_in,
          .at = scenario.at};
}

std::vector<Task> fixture_tasks(std::span<const fixtures::Case> cases, Target& target, RunSettings settings) {
  std::vector<Task> tasks;
  for (const fixtures::Case& scenario : cases) {
    for (const Wire wire : scenario.wires) {
      tasks.push_back({blank_result(scenario, wire), wire,
                       [&scenario, wire, &target, settings](CaseResult& result) {
                         return run_case(scenario, wire, target, settings, result);
                       },
                       !libraries_of(scenario, !target.is_third_party()).empty(), &scenario,
                       target.is_third_party() && is_independent(scenario)});
    }
  }
  return tasks;
}

RunResult run_tasks(std::span<const Task> tasks, const std::function<void(CaseResult&)>& on_result,
                    std::size_t jobs) {
  RunResult run;
  run.cases.reserve(tasks.size());
  std::atomic<bool> lost = false;
  const auto perform = [&lost](const Task& task) {
    Performed done{task.blank};
    const bool too_late = lost;
    const auto start = std::chrono::steady_clock::now();
    if (!too_late) done.status = transport::check_not_interrupted();
    if (!too_late && done.status.ok()) done.status = run_guarded(task, done.result);
    done.result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (!done.status.ok()) lost = true;
    if (too_late || !done.status.ok()) done.result.skip({"the run ended early"});
    done.result.settle_verdict();
    return done;
  };
  const auto report = [&](Performed done) {
    run.cases.push_back(std::move(done.result));
    if (on_result) on_result(run.cases.back());
    if (done.status.ok() || run.error) return;
    run.error = done.status.message();
    run.server_died = done.status.code() == Code::kUnavailable && !transport::interrupted() &&
                      run.cases.back().verdict == Verdict::kFailed;
  };

  while (!tasks.empty()) {
    std::size_t count = 0;
    while (jobs > 1 && count < tasks.size() && tasks[count].independent) ++count;
    if (count < 2) {
      count = 1;
      report(perform(tasks.front()));
    } else {
      run_in_order<Performed>(count, jobs, [&](std::size_t index) { return perform(tasks[index]); }, report);
    }
    tasks = tasks.subspan(count);
  }
  return run;
}

}  // namespace oipcheck::harness
