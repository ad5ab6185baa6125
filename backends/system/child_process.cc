#include "backends/system/child_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <thread>

namespace oipcheck {

Result<std::unique_ptr<ChildProcess>> ChildProcess::start(std::vector<std::string> command) {
  OIP_ASSIGN(SocketPair ends, make_socket_pair());
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends.theirs.get(), Channel::kInheritedDescriptor);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, Channel::kInheritedDescriptor + 1);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words.front(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    return unavailable("cannot start {}: {}", command.front(), std::generic_category().message(error));
  return std::make_unique<ChildProcess>(pid, Channel(std::move(ends.ours)));
}

const std::string& ChildProcess::stop() {
  if (!ending_.empty()) return ending_;
  kill(pid_, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  ending_ = describe_ending(status);
  return ending_;
}

void ChildProcess::await_exit(std::chrono::milliseconds limit) const {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  siginfo_t ended{};
  while (waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0 &&
         std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

std::string describe_ending(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  const char* const name = sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("died of signal {}", signal);
  return fmt::format("died of SIG{} ({})", name, strsignal(signal));
}

}  // namespace oipcheck
