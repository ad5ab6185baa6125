#include "backends/system/child_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

namespace oipcheck {

Result<std::unique_ptr<ChildProcess>> ChildProcess::start(std::vector<std::string> command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return unavailable("cannot start {}: {}", command.front(), last_system_error());
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);

  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), Channel::kInheritedDescriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, Channel::kInheritedDescriptor + 1);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return unavailable("cannot start {}: {}", command.front(), std::generic_category().message(error));
  return std::make_unique<ChildProcess>(pid, Channel(std::move(ours)));
}

const std::string& ChildProcess::stop() {
  if (!ending_.empty()) return ending_;
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  if (!WIFSIGNALED(status)) return ending_ = fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* const name = sigabbrev_np(WTERMSIG(status));
  if (name == nullptr) return ending_ = fmt::format("died of signal {}", WTERMSIG(status));
  return ending_ = fmt::format("died of SIG{} ({})", name, sigdescr_np(WTERMSIG(status)));
}

}  // namespace oipcheck
