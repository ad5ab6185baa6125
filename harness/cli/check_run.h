#pragma once

#include <functional>
#include <vector>

#include "harness/cli/server_access.h"
#include "harness/runner/excuses.h"
#include "harness/runner/runner.h"

namespace oipcheck {

// What `run` and `conform` do alike: known failures, the tasks in turn, reports and the exit status.
class CheckRun {
 public:
  explicit CheckRun(const CheckOptions& options) : options_(options) {}

  // Overwrites the reports and reads the known failures. False once it has said what is wrong, here or with
  // the files that `load` reads.
  bool start(std::size_t default_max_reply_bytes, const std::function<Diagnostics()>& load);

  ServerAccess& access() { return access_; }
  void add_rerun_flags(std::initializer_list<std::string> words);

  // An invalid argument or an absent model is the user's slip; any other error is the target's or the
  // machine's.
  int give_up(const Status& error);

  // Runs the selected tasks on the forms that the target has.
  int finish(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has,
             std::vector<std::string> notes = {});

 private:
  Status write_reports(const RunResult& run) const;

  const CheckOptions& options_;
  ServerAccess access_;
  std::vector<KnownFailure> known_;
};

}  // namespace oipcheck
