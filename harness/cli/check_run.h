#pragma once

// One run of a command that checks a target. It applies the known failures, runs the tasks in turn, writes
// the reports and decides the exit status.

#include <functional>
#include <vector>

#include "fixtures/format/loader.h"
#include "harness/cli/server_access.h"
#include "harness/reports/report_files.h"
#include "harness/runner/baseline.h"
#include "harness/runner/runner.h"
#include "harness/targets/target.h"

namespace oipcheck::harness {

class CheckRun {
 public:
  explicit CheckRun(const CheckOptions& options, bool generates = false);

  // Adds files that no report may replace, beside the fixtures and those that the common flags name.
  void add_inputs(const std::vector<std::string>& paths);

  // This is for `load` to call. It notes the fixtures' files and credentials, and the flags that a rerun
  // needs to read them.
  fixtures::Suite load_fixtures(std::span<const std::string> paths, bool outlines = false);

  // This does the same for the file of --sample, which may also be a request's body.
  fixtures::Suite load_sample(const std::string& path);

  // Invalidates the reports and reads the known failures. Returns false once it has said what is wrong, here
  // or with the files that `load` reads.
  bool start(std::size_t default_max_reply_bytes, const std::function<fixtures::Diagnostics()>& load);

  ServerAccess& access() { return access_; }
  void add_rerun_flags(const std::vector<std::string>& words);
  RunSettings settings() const {
    return {.strict = options_.strict,
            .keep_outputs = options_.save_outputs.has_value(),
            .keep_failures = options_.save_failures.has_value(),
            .on_rows_done = &show_rows_};
  }
  // A saved failure names its server. The second of these asks the server only if failures are to be saved.
  void set_server(ServerMetadata server);
  void ask_for_server(Target& target);
  // The count includes the task that is running.
  std::size_t tasks_left() const { return tasks_left_; }

  // An invalid argument or an absent model is the user's slip; any other error is the target's or the
  // machine's.
  int give_up(const Status& error);

  // Some tasks of its own, and what is to run them before the selected ones. They are no part of any report.
  struct Preparation {
    std::vector<Task> tasks;
    std::function<Status(std::span<const Task> own, std::span<const Task> selected)> run;
  };
  void set_preparation(Preparation preparation) { preparation_ = std::move(preparation); }

  // Prints the tasks that finish() would run.
  int list(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has);

  // Runs the selected tasks on the forms that the target has.
  int finish(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has,
             std::vector<std::string> notes = {});

 private:
  // Of generated requests, a known failure that does not show is not stale.
  bool exhaustive() const { return !generates_; }
  Status select(std::vector<Task>& tasks, const std::function<bool(Wire)>& target_has, CaseIds& ids) const;
  void read_known_failures(fixtures::Diagnostics& diagnostics);
  Status write_baseline(const RunResult& run, const CaseIds& ids) const;
  Status keep_files(CaseResult& result) const;
  int exit_status_of(const RunResult& run, const CaseIds& ids, std::size_t task_count) const;

  const CheckOptions& options_;
  bool generates_;
  ServerAccess access_;
  ReportFiles reports_;
  std::set<std::filesystem::path> inputs_;
  ServerMetadata server_;
  std::size_t tasks_left_ = 0;
  KnownFailures known_;
  std::optional<Baseline> baseline_;
  Preparation preparation_;
  RowProgress show_rows_ = [](std::int64_t /*done*/, std::int64_t /*all*/) {};
};

}  // namespace oipcheck::harness
