#include "mocks/rest/call_and_wait.h"

#include <condition_variable>
#include <list>

namespace oipcheck::mocks {
namespace {

constexpr auto kClientCheckInterval = std::chrono::milliseconds(50);

// The tasks that other threads leave for the connection's thread.
class TaskInbox {
 public:
  void post(transport::Task task) {
    std::unique_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    lock.unlock();
    on_post_.notify_one();
  }

  // Returns an empty task if none comes in time.
  transport::Task take(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    if (!on_post_.wait_for(lock, patience, [this] { return !tasks_.empty(); })) return {};
    transport::Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_post_;
  std::list<transport::Task> tasks_;
};

}  // namespace

transport::RawAnswer call_and_wait(transport::Endpoint& endpoint, transport::RawCall call,
                                   const std::function<bool()>& client_has_left) {
  // Tasks run only within this function. One that comes after it has returned finds no inbox, and is dropped.
  const auto inbox = std::make_shared<TaskInbox>();
  const auto post = [weak_inbox = std::weak_ptr(inbox)](transport::Task task) {
    if (const auto open = weak_inbox.lock()) open->post(std::move(task));
  };
  std::stop_source cancellation;
  call.cancellation = cancellation.get_token();
  call.offload = post;
  call.client_has_left = client_has_left;
  std::optional<transport::RawAnswer> result;
  endpoint.start_call(std::move(call), [post, &result](transport::RawAnswer answer) {
    post([&result, answer = std::move(answer)]() mutable { result = std::move(answer); });
  });

  while (!result) {
    if (const transport::Task task = inbox->take(kClientCheckInterval)) {
      task();
    } else if (client_has_left()) {
      cancellation.request_stop();
      return transport::http_error(503, "the client has left");
    }
  }
  return *std::move(result);
}

}  // namespace oipcheck::mocks
