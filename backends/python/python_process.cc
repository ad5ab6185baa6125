#include "backends/python/python_process.h"

#include <array>
#include <csignal>
#include <map>
#include <thread>

#include "backends/system/companions.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

// This limits what runs no code of a model's.
constexpr std::chrono::seconds kOwnWorkLimit(60);

}  // namespace

Result<std::shared_ptr<PythonProcess>> PythonProcess::launcher(const std::string& interpreter) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<PythonProcess>> launchers;
  const std::scoped_lock lock(mutex);
  if (auto running = launchers[interpreter].lock(); running && !running->has_stopped()) return running;
  OIP_ASSIGN(auto child, ChildProcess::start({interpreter, "-u", companion_path("python/launch.py")}));
  auto launcher = std::make_shared<PythonProcess>(std::move(child));
  if (const Status status = launcher->await_greeting(); !status.ok()) {
    return unavailable("{} {}; it must be Python 3.9 or later with NumPy, and --python can name another",
                       printable(interpreter), status.message());
  }
  launchers[interpreter] = launcher;
  return launcher;
}

std::shared_ptr<PythonProcess> PythonProcess::host(int socket) {
  static const auto host = std::make_shared<PythonProcess>(nullptr, Channel(Descriptor(socket)));
  return host;
}

Result<std::shared_ptr<PythonProcess>> PythonProcess::fork() {
  OIP_ASSIGN(SocketPair ends, make_socket_pair());
  OIP_TRY(ask(R"({"op":"fork"})", kOwnWorkLimit, std::array{ends.theirs.get()}).status());
  ends.theirs = Descriptor();
  auto child = std::make_shared<PythonProcess>(shared_from_this(), Channel(std::move(ends.ours)));
  OIP_TRY(child->await_greeting());
  return child;
}

Status PythonProcess::await_greeting() {
  OIP_ASSIGN(const PythonMessage greeting, await_reply(kOwnWorkLimit));
  pid_ = static_cast<pid_t>(greeting.number("pid"));
  return {};
}

Result<PythonMessage> PythonProcess::ask(std::string_view command, std::chrono::milliseconds limit,
                                         std::span<const int> descriptors) {
  const std::scoped_lock lock(asking_);
  if (!MessageWriter(channel()).send_with_descriptors(command, descriptors).ok())
    return unavailable("{}", stop());
  return await_reply(limit);
}

Result<PythonMessage> PythonProcess::await_reply(std::chrono::milliseconds limit) {
  if (!channel().wait(limit)) {
    show_stack();
    stop();
    return unavailable("hung for {:g} s", std::chrono::duration<double>(limit).count());
  }
  Result<PythonMessage> reply = MessageReader(channel()).receive();
  if (!reply.ok()) return unavailable("{}", stop());
  return reply;
}

void PythonProcess::show_stack() {
  constexpr std::chrono::milliseconds kTimeToWrite(50);
  const std::scoped_lock lock(stopping_);
  if (ending_.empty() && pid_ > 0 && kill(pid_, SIGUSR1) == 0) std::this_thread::sleep_for(kTimeToWrite);
}

bool PythonProcess::has_stopped() {
  const std::scoped_lock lock(stopping_);
  return !ending_.empty();
}

std::string PythonProcess::stop() {
  const std::scoped_lock lock(stopping_);
  if (!ending_.empty()) return ending_;
  if (root_) {
    // The launcher needs a moment to end the other processes. An interpreter that has failed to start may
    // also close its channel a moment before it exits.
    channel().shut_down();
    root_->await_exit(std::chrono::seconds(1));
    if (pid_ > 0) kill(-pid_, SIGKILL);
    ending_ = root_->stop();
    return ending_;
  }
  ending_ = "has gone";
  if (pid_ > 0) {
    // Only its parent can learn how it ended. Until that has, no other process can have its number.
    const auto reply = parent_->ask(fmt::format(R"({{"op":"stop","pid":{}}})", pid_), kOwnWorkLimit);
    if (reply.ok()) ending_ = describe_ending(static_cast<int>(reply->number("wait_status")));
  }
  // A process of the model's may hold the other end open, and no thread of ours is to wait for that.
  channel().shut_down();
  return ending_;
}

}  // namespace oipcheck::backends
