#include "harness/cli/update_snapshots.h"

#include <iostream>

#include "backends/codecs/npz.h"
#include "backends/tensor/text.h"
#include "conformance/checks/compare_values.h"
#include "fixtures/format/snapshots.h"
#include "harness/reports/masking.h"
#include "harness/runner/snapshot_update.h"

namespace oipcheck::harness {
namespace {

constexpr const char* kRecordingPrefix = "record:";

struct UpdateCounts {
  std::size_t written = 0;
  std::size_t refused = 0;
};

void print_news(std::string_view headline, std::string details) {
  known_secrets().mask(details);
  std::cout << headline << '\n';
  if (!details.empty()) std::cout << "  " << replace_all(details, "\n", "\n  ") << '\n';
  std::cout << std::flush;
}

std::string describe_outputs(std::span<const Tensor> outputs) {
  std::vector<std::string> parts;
  for (const Tensor& output : outputs) {
    std::string& part = parts.emplace_back(
        fmt::format("{} {} {}", cite(output.name), name_of(output.datatype), format_shape(output.shape)));
    if (!is_float(output.datatype)) continue;
    if (const auto finding = conformance::check_each_element({.finite = true}, output))
      part += fmt::format(" with {} NaN or infinite", finding->errors->differing);
  }
  return join(parts, ", ");
}

Result<std::string> contents_for(const SnapshotChange& change, const FileGuard& check_access) {
  if (!change.obstacle.empty()) return invalid_argument("{}", change.obstacle);
  OIP_TRY(check_access(change.path));
  if (holds_a_secret(known_secrets(), change.outputs))
    return invalid_argument("an output repeats a credential");
  return encode_npz(change.outputs);
}

Status update_case(std::vector<Task> tasks, UpdateCounts& counts) {
  // With one form, only a second run can show that the outputs repeat.
  RunResult run = run_tasks(tasks);
  if (!run.error && run.cases.size() - run.count(Verdict::kSkipped) == 1) {
    const auto only = std::ranges::find_if(
        run.cases, [](const CaseResult& any) { return any.verdict != Verdict::kSkipped; });
    RunResult again = run_tasks({&tasks[only - run.cases.begin()], 1});
    run.error = again.error;
    run.cases.push_back(std::move(again.cases.front()));
  }
  if (run.error) return unavailable("{}", *run.error);
  OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> scenario,
             fixtures::whole_of(*tasks.front().scenario));
  const FileGuard& check_access =
      fixtures::exchanges_with_snapshots(*scenario).front()->snapshot->check_access;
  for (const SnapshotChange& change : snapshot_changes(*scenario, run.cases)) {
    const std::string path = printable(change.path);
    const Result<std::string> contents = contents_for(change, check_access);
    if (!contents.ok()) {
      ++counts.refused;
      print_news("NOT RECORDED " + path, contents.status().message());
      continue;
    }
    OIP_TRY(replace_file(change.path, *contents));
    ++counts.written;
    if (change.change.empty()) {
      print_news("NEW " + path, describe_outputs(change.outputs));
    } else {
      print_news("UPDATED " + path, change.change);
    }
  }
  return {};
}

}  // namespace

std::vector<Task> recording_tasks(std::span<const fixtures::Case> cases, Target& target,
                                  RunSettings settings) {
  settings.records_snapshots = true;
  settings.keep_outputs = false;
  settings.keep_failures = false;
  std::vector<Task> tasks = fixture_tasks(cases, target, settings);
  std::erase_if(tasks, [](const Task& task) {
    return task.scenario->probe || fixtures::exchanges_with_snapshots(*task.scenario).empty();
  });
  for (Task& task : tasks) task.blank.id.insert(0, kRecordingPrefix);
  return tasks;
}

Status update_snapshots(std::span<const Task> recordings, std::span<const Task> selected,
                        std::span<const fixtures::Case> cases) {
  std::set<std::string> wanted;
  for (const Task& task : selected) wanted.insert(kRecordingPrefix + task.blank.id);
  // The cases lie in one vector, so their addresses are in their order.
  std::map<const fixtures::Case*, std::vector<Task>> by_case;
  for (const Task& task : recordings) {
    if (wanted.contains(task.blank.id)) by_case[task.scenario].push_back(task);
  }
  UpdateCounts counts;
  for (auto& [scenario, tasks] : by_case) OIP_TRY(update_case(std::move(tasks), counts));
  const std::vector<std::string> orphans = orphaned_snapshots(cases);
  for (const std::string& orphan : orphans)
    print_news("ORPHAN " + printable(orphan), "no case has it, so it can be deleted");
  print_news(fmt::format("{} written, {} not recorded, {} orphaned\n", count_of(counts.written, "snapshot"),
                         counts.refused, orphans.size()),
             "");
  return {};
}

}  // namespace oipcheck::harness
