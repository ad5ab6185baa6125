// A PythonProcess is one of a tree of processes that run python/launch.py.
//
// The root, or launcher, has imported NumPy. For each model file it forks a template, which imports that
// file. Each instance is forked from the template. So an instance starts in milliseconds however slow the
// imports are, and sees nothing that an earlier one has done.
//
// Each leads a process group, so that whatever it starts ends with it. They all form one session, which the
// launcher kills when its channel closes, as it does if oipcheck is killed.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>

#include "backends/python/message_pipe.h"
#include "backends/system/child_process.h"

namespace oipcheck::backends {

// It is thread-safe. The process ends with this object.
class PythonProcess : public std::enable_shared_from_this<PythonProcess> {
 public:
  // Starts the launcher, unless one of this interpreter is in use. A name with no slash is looked up in PATH.
  static Result<std::shared_ptr<PythonProcess>> launcher(const std::string& interpreter);
  // Returns a launcher that stands for the process at the other end of an inherited socket. That process
  // gives 0 as its number, so it is never killed.
  static std::shared_ptr<PythonProcess> host(int socket);

  explicit PythonProcess(std::unique_ptr<ChildProcess> root) : root_(std::move(root)) {}
  PythonProcess(std::shared_ptr<PythonProcess> parent, Channel channel)
      : parent_(std::move(parent)), own_channel_(std::move(channel)) {}
  ~PythonProcess() { stop(); }

  Result<std::shared_ptr<PythonProcess>> fork();
  // Sends a command and waits for the reply. If none comes in time, the process is stopped.
  Result<PythonMessage> ask(std::string_view command, std::chrono::milliseconds limit,
                            std::span<const int> descriptors = {});

  const Channel& channel() const { return root_ ? root_->channel() : *own_channel_; }
  // Makes it write where its threads are to the log, and gives it a moment to do so.
  void show_stack();
  // Kills the process if it still runs, and says how it ended: "died of SIGSEGV (Segmentation fault)".
  std::string stop();

 private:
  Status await_greeting();
  Result<PythonMessage> await_reply(std::chrono::milliseconds limit);
  bool has_stopped();

  const std::unique_ptr<ChildProcess> root_;
  const std::shared_ptr<PythonProcess> parent_;
  const std::optional<Channel> own_channel_;
  pid_t pid_ = 0;
  std::mutex asking_;
  std::mutex stopping_;
  std::string ending_;
};

}  // namespace oipcheck::backends
