#include "harness/cli/check_run.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "backends/system/descriptor.h"
#include "conformance/probes/subject.h"
#include "harness/backends/worker.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/file_reports.h"
#include "harness/reports/saved_outputs.h"
#include "harness/reports/terminal_report.h"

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
  Hosting hosting{{"/proc/self/exe", kWorkerFlag}, access.remote.timeout, options.strict, options.verbose};
  std::ranges::copy(options.arguments, std::back_inserter(hosting.worker_command));
  if (options.in_process) hosting.worker_command.clear();
  return hosting;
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
  if (options_.strict) add_rerun_flags({"--strict"});
  if (options_.device != kDefaultDevice) add_rerun_flags({"--device", options_.device});
  Diagnostics diagnostics = load();
  if (options_.known_failures) {
    std::vector<std::string_view> rules(kRules.size());
    std::ranges::transform(kRules, rules.begin(), &Rule::id);
    known_ = load_known_failures({.path = *options_.known_failures, .read = map_file}, rules, diagnostics);
  }
  return !print_faults(diagnostics);
}

void CheckRun::add_rerun_flags(std::initializer_list<std::string> words) {
  access_.flags.oipcheck.insert(access_.flags.oipcheck.end(), words);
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
  const Selection selection = selection_of(options_);
  CaseIds ids;
  for (const Task& task : tasks) {
    ids.all.push_back(task.blank.id);
    if (target_has(task.wire) && !selection.includes(task.blank.id, task.wire))
      ids.filtered_out.push_back(task.blank.id);
  }
  std::erase_if(tasks, [&](const Task& task) {
    return !target_has(task.wire) || !selection.includes(task.blank.id, task.wire);
  });

  for (std::string& note : notes) {
    access_.secrets.mask(note);
    std::cout << note << (&note == &notes.back() ? "\n\n" : "\n") << std::flush;
  }
  TerminalReport terminal(std::cout, terminal_style(options_), access_.flags, tasks.size());
  Status unsaved;
  RunResult run = run_tasks(tasks, [&](CaseResult& result) {
    if (const Status status = save_outputs(options_.save_outputs.value_or(""), result); !status.ok()) {
      fail(kExitBroken, status.message());
      unsaved = status;
    }
    result.outputs.clear();
    access_.secrets.mask(result);
    apply_known_failures(known_, result);
    terminal.add(result);
  });
  run.notes = std::move(notes);
  if (run.error) access_.secrets.mask(*run.error);
  for (const CaseResult& stale : stale_known_failures(known_, ids, run))
    terminal.add(run.cases.emplace_back(stale));
  const bool undecided = lacks_a_verdict(run);
  if (undecided) run.error = fmt::format("no verdict on inference: {}; see the first lines", kNoRequestWorks);
  terminal.finish(run);
  if (const Status status = write_reports(run); !status.ok()) return fail(kExitBroken, status.message());
  if (!unsaved.ok()) return kExitBroken;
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
