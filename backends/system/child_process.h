#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "backends/system/channel.h"
#include "backends/tensor/status.h"

namespace oipcheck {

// Takes a status as waitpid() gives it, and returns a text such as "exited with status 1".
std::string describe_ending(int wait_status);

// A ChildProcess runs a program of ours, and has a channel to it. The process ends with this object.
class ChildProcess {
 public:
  // The child's standard output goes to standard error, and it inherits no other descriptor. A name with
  // no slash is looked up in PATH.
  static Result<std::unique_ptr<ChildProcess>> start(std::vector<std::string> command);

  ChildProcess(pid_t pid, Channel channel) : pid_(pid), channel_(std::move(channel)) {}
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { stop(); }

  const Channel& channel() const { return channel_; }
  // Gives the process so long to end by itself.
  void await_exit(std::chrono::milliseconds limit) const;

  // Kills the process if it still runs, and says how it ended: "died of SIGSEGV (Segmentation fault)".
  const std::string& stop();

 private:
  pid_t pid_;
  Channel channel_;
  std::string ending_;
};

}  // namespace oipcheck
