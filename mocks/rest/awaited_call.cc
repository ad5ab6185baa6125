#include "mocks/rest/awaited_call.h"

#include <condition_variable>
#include <list>

namespace oipcheck::mocks {
namespace {

constexpr auto kClientCheckInterval = std::chrono::milliseconds(50);

}  // namespace

// The tasks that other threads leave for the connection's thread.
class AwaitedCall::TaskInbox {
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

AwaitedCall::AwaitedCall(transport::Endpoint& endpoint, transport::RawCall call,
                         std::function<bool()> client_has_left)
    : inbox_(std::make_shared<TaskInbox>()), client_has_left_(std::move(client_has_left)) {
  // Tasks run only within next(). One that comes after this object has gone finds no inbox, and is dropped.
  const auto post = [weak_inbox = std::weak_ptr(inbox_)](transport::Task task) {
    if (const auto open = weak_inbox.lock()) open->post(std::move(task));
  };
  call.cancellation = cancellation_.get_token();
  call.offload = post;
  call.client_has_left = client_has_left_;
  endpoint.start_call(std::move(call), [this, post](transport::RawAnswer answer) {
    post([this, answer = std::move(answer)]() mutable { answer_ = std::move(answer); });
  });
}

std::optional<transport::RawAnswer> AwaitedCall::next() {
  while (!answer_) {
    if (const transport::Task task = inbox_->take(kClientCheckInterval)) {
      task();
    } else if (client_has_left_()) {
      return std::nullopt;
    }
  }
  return std::exchange(answer_, std::nullopt);
}

}  // namespace oipcheck::mocks
