#include "harness/cli/check_run.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "backends/system/descriptor.h"
#include "conformance/probes/subject.h"
#include "conformance/probes/survey.h"
#include "harness/backends/worker.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/file_reports.h"
#include "harness/reports/saved_failures.h"
#include "harness/reports/saved_outputs.h"
#include "harness/reports/terminal_report.h"
#include "harness/targets/target_peer.h"

namespace oipcheck {
namespace {

TerminalStyle terminal_style(const CheckOptions& options) {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  const bool terminal = isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb";
  return {.colour = terminal && variable("NO_COLOR").empty(),
          .progress = terminal,
          .verbose = options.verbose,
          .copies = options.show_copies};
}

Status write_file(const std::string& path, const std::string& text) {
  std::error_code folder_error;  // Shows below, when the file cannot be opened.
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), folder_error);
  std::ofstream file(path, std::ios::binary);
  if (file << text << std::flush) return {};
  return unavailable("cannot write {}: {}", path, last_system_error());
}

Hosting hosting_for(const CheckOptions& options, const ServerAccess& access) {
  Hosting hosting{{"/proc/self/exe", kWorkerFlag},
                  access.remote.timeout,
                  options.strict,
                  options.save_failures.has_value(),
                  options.verbose};
  std::ranges::copy(options.arguments, std::back_inserter(hosting.worker_command));
  if (options.in_process) hosting.worker_command.clear();
  return hosting;
}

std::vector<std::string> common_flags(const CheckOptions& options) {
  const RuntimeOptions& runtime = options.runtime;
  const HabitOptions& habits = options.habits;
  std::vector<std::string> words;
  for (const auto& [flag, set] : {std::pair("--strict", options.strict),
                                  {"--allow-reload", options.allow_reload},
                                  {"--allow-shared-memory", options.allow_shared_memory},
                                  {"--allow-libraries", runtime.allow_libraries}}) {
    if (set) words.emplace_back(flag);
  }
  const auto add = [&](const char* flag, const std::string& value, std::string_view usual = "") {
    if (value != usual) words.insert(words.end(), {flag, value});
  };
  add("--device", options.device, kDefaultDevice);
  add("--onnx-library", runtime.onnx_library);
  add("--provider", runtime.provider);
  add("--device-id", std::to_string(runtime.device_id), "0");
  add("--engine-cache", runtime.engine_cache);
  add("--profile", habits.profile, HabitOptions().profile);
  add("--seed", std::to_string(habits.seed), "0");
  for (const std::string& library : runtime.libraries) add("--library", library);
  for (const std::string& fault : habits.faults) add("--fault", fault);
  for (const std::string& quirk : habits.quirks) add("--quirk", quirk);
  return words;
}

// The model may be right to refuse, or be broken. To exit with 0 or 1 would be a guess.
bool lacks_a_verdict(const RunResult& run) {
  return !run.error && run.count(Verdict::kFailed) == 0 &&
         std::ranges::count(run.cases, kNoRequestWorks, &CaseResult::reason) > 0;
}

int exit_status_of(const RunResult& run, int skip_exit_code) {
  if (run.error) return fail(kExitBroken, *run.error);
  if (run.count(Verdict::kFailed) > 0) return kExitFailed;
  if (run.count(Verdict::kSkipped) == run.cases.size())
    return fail(skip_exit_code, "nothing ran: every case was skipped");
  return kExitOk;
}

}  // namespace

bool CheckRun::start(std::size_t default_max_reply_bytes, const std::function<Diagnostics()>& load) {
  // Finds an unwritable path before the run, and keeps an earlier report from passing for this one's.
  const Status written = write_reports({.error = "the run did not start, or did not finish"});
  auto access = written.ok() ? server_access(options_.server, default_max_reply_bytes) : written;
  if (!access.ok()) {
    fail(kExitBadInput, access.status().message());
    return false;
  }
  access_ = *std::move(access);
  add_rerun_flags(common_flags(options_));
  Diagnostics diagnostics = load();
  if (options_.known_failures) {
    std::vector<std::string_view> rules(kRules.size());
    std::ranges::transform(kRules, rules.begin(), &Rule::id);
    known_ = load_known_failures({.path = *options_.known_failures, .read = map_file}, rules, diagnostics);
  }
  return !print_faults(diagnostics);
}

void CheckRun::add_rerun_flags(const std::vector<std::string>& words) {
  access_.flags.oipcheck.insert(access_.flags.oipcheck.end(), words.begin(), words.end());
}

void CheckRun::ask_for_server(Target& target) {
  TargetPeer peer(target);
  if (options_.save_failures && !options_.job) server_ = ask_server_metadata(peer);
}

void CheckRun::select(std::vector<Task>& tasks, const std::function<bool(Wire)>& target_has,
                      CaseIds& ids) const {
  const Selection selection = selection_of(options_);
  std::vector<std::string> matching;
  for (const Task& task : tasks) {
    ids.all.push_back(task.blank.id);
    if (target_has(task.wire) && selection.includes(task.blank.id, task.wire))
      matching.push_back(task.blank.id);
  }
  const std::set<std::string> own = selection.shard_of(matching);
  for (const Task& task : tasks) {
    if (target_has(task.wire) && !own.contains(task.blank.id)) ids.filtered_out.push_back(task.blank.id);
  }
  ids.in_other_shards = matching.size() > own.size();
  std::erase_if(tasks, [&](const Task& task) { return !own.contains(task.blank.id); });
}

Status CheckRun::keep_files(CaseResult& result) const {
  const Status outputs = save_outputs(options_.save_outputs.value_or(""), result);
  const Status failures =
      options_.save_failures
          ? save_failures({*options_.save_failures, server_, options_.strict}, access_.secrets, result)
          : Status();
  result.outputs.clear();
  result.failures.clear();
  return outputs.ok() ? failures : outputs;
}

int CheckRun::give_up(const Status& error) {
  RunResult run{.error = printable(error.message())};
  access_.secrets.mask(*run.error);
  if (const Status written = write_reports(run); !written.ok()) fail(kExitBroken, written.message());
  const bool users_slip = error.code() == Code::kInvalidArgument || error.code() == Code::kNotFound;
  return fail(users_slip ? kExitBadInput : kExitBroken, *run.error);
}

int CheckRun::finish(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has,
                     std::vector<std::string> notes) {
  if (options_.job) {
    serve_job(*options_.job, tasks, access_.remote.timeout);
    return kExitOk;
  }
  const Hosting hosting = hosting_for(options_, access_);
  for (Task& task : tasks) {
    if (task.loads_a_library) task.run = std::bind_front(run_hosted, task, std::cref(hosting));
  }
  CaseIds ids;
  select(tasks, target_has, ids);
  tasks_left_ = tasks.size();
  for (std::string& note : notes) {
    access_.secrets.mask(note);
    std::cout << note << (&note == &notes.back() ? "\n\n" : "\n") << std::flush;
  }
  TerminalReport terminal(std::cout, terminal_style(options_), access_.flags, tasks.size());
  Status unsaved;
  RunResult run = run_tasks(tasks, [&](CaseResult& result) {
    --tasks_left_;
    access_.secrets.mask(result);
    apply_known_failures(known_, result, exhaustive());
    if (const Status status = keep_files(result); !status.ok()) {
      fail(kExitBroken, status.message());
      unsaved = status;
    }
    terminal.add(result);
  });
  run.notes = std::move(notes);
  if (run.error) access_.secrets.mask(*run.error);
  for (const CaseResult& stale :
       exhaustive() ? stale_known_failures(known_, ids, run) : std::vector<CaseResult>())
    terminal.add(run.cases.emplace_back(stale));
  const bool undecided = lacks_a_verdict(run);
  if (undecided) run.error = fmt::format("no verdict on inference: {}; see the first lines", kNoRequestWorks);
  terminal.finish(run);
  if (const Status status = write_reports(run); !status.ok()) return fail(kExitBroken, status.message());
  if (!unsaved.ok()) return kExitBroken;
  if (tasks.empty() && ids.in_other_shards) return run.count(Verdict::kFailed) > 0 ? kExitFailed : kExitOk;
  if (tasks.empty())
    return fail(kExitBadInput, "nothing ran: no case matches the filters and the target's wire forms");
  return undecided ? fail(kExitBadInput, *run.error) : exit_status_of(run, options_.skip_exit_code);
}

Status CheckRun::write_reports(const RunResult& run) const {
  Status first_error;
  if (options_.job) return first_error;
  for (const auto& [path, render] : {std::pair(options_.json, &json_report),
                                     {options_.junit, &junit_report},
                                     {options_.html, &html_report}}) {
    const Status status = path ? write_file(*path, render(run, access_.flags)) : Status();
    if (first_error.ok()) first_error = status;
  }
  return first_error;
}

}  // namespace oipcheck
