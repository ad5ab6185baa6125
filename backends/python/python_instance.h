// A PythonInstance is the life of one process that serves a model, from `initialize` to `finalize` or a
// crash. A thread of its own listens to the process. It answers at once what needs no batch, such as a
// question about metrics, and passes on the rest.
#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "backends/models/model_server.h"
#include "backends/python/python_process.h"
#include "backends/tensor/messages.h"

namespace oipcheck::backends {

// Returns the error in a message's head, in which Triton's name for its code stands beside its text.
Status error_in(const PythonMessage& message);

class PythonInstance : public std::enable_shared_from_this<PythonInstance> {
 public:
  // These are called on the listening thread.
  struct Listener {
    // It gets responses, releases, and calls of other models. Those that were sent together come together.
    std::function<void(std::vector<PythonMessage>)> on_messages;
    // It comes several times a second, and once more when the process has ended.
    std::function<void()> on_tick;
    std::function<bool(std::uint64_t serial)> is_cancelled;
  };

  PythonInstance(std::string model, ModelServer& server, Listener listener)
      : model_(std::move(model)), server_(server), listener_(std::move(listener)) {}
  ~PythonInstance() { kill(); }

  // Returns once `initialize` has. `args` is its argument, as JSON. No write waits for longer than
  // `patience`.
  Status start(std::shared_ptr<PythonProcess> process, std::string_view args, std::chrono::milliseconds limit,
               std::chrono::milliseconds patience);
  // Lets the process call `finalize` and end, within the limit.
  void finalize(std::chrono::milliseconds limit);
  // Says how the process ended. The listener is not called after this has returned.
  std::string kill();

  void show_stack() { process_->show_stack(); }
  bool has_ended() const { return has_ended_; }
  std::chrono::steady_clock::time_point last_heard() const { return last_heard_; }

  MessageWriter& requests() { return *requests_; }
  // Gives the reply to a question, or one of several.
  void reply(std::uint64_t question, const Result<InferResponse>& response, bool final);

 private:
  void listen();
  // Returns false for a message that is for the listener.
  bool answer(const PythonMessage& message);
  void reply_with_value(std::uint64_t question, const Result<std::string>& json);
  Result<std::string> add_metric(const PythonMessage& message);
  void change_metric(const PythonMessage& message);
  void change_model(const PythonMessage& message, ModelChange change);

  const std::string model_;
  ModelServer& server_;
  const Listener listener_;
  std::shared_ptr<PythonProcess> process_;
  std::optional<Channel> reply_channel_;
  std::optional<MessageReader> reader_;
  std::optional<MessageWriter> requests_;
  std::optional<MessageWriter> replies_;

  std::map<std::uint64_t, std::shared_ptr<Metric>> metrics_;  // Only the listening thread uses these.
  std::promise<Status> initialized_;
  std::promise<void> ended_;
  Status garbled_;  // It is set if the process has sent what is no message.
  std::atomic<bool> has_ended_ = false;
  std::atomic<std::chrono::steady_clock::time_point> last_heard_ = std::chrono::steady_clock::now();
  std::thread thread_;
};

}  // namespace oipcheck::backends
