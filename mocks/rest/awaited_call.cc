#include "mocks/rest/awaited_call.h"

#include <condition_variable>
#include <list>

namespace oipcheck::mocks {
namespace {

constexpr auto kClientCheckInterval = std::chrono::milliseconds(50);
// In the middle of a stream, each write checks on the client too.
constexpr auto kClientCheckIntervalOfAStream = std::chrono::milliseconds(250);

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

  void use_shortcut(Shortcut shortcut) {
    const std::scoped_lock lock(mutex_);
    shortcut_ = std::move(shortcut);
  }

  // Returns whether nothing is left to do for the piece.
  bool take_the_shortcut(transport::RawAnswer& piece) {
    const std::scoped_lock lock(mutex_);
    return shortcut_ && is_waiting_ && tasks_.empty() && shortcut_(piece);
  }

  // Returns an empty task if it is time to check on the client.
  transport::Task take() {
    std::unique_lock lock(mutex_);
    is_waiting_ = true;
    on_post_.wait_for(lock, shortcut_ ? kClientCheckIntervalOfAStream : kClientCheckInterval,
                      [this] { return !tasks_.empty(); });
    is_waiting_ = false;
    if (tasks_.empty()) return {};
    transport::Task task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_post_;
  std::list<transport::Task> tasks_;
  Shortcut shortcut_;
  bool is_waiting_ = false;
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
  endpoint.start_call(
      std::move(call), [this, post, weak_inbox = std::weak_ptr(inbox_)](transport::RawAnswer answer) {
        if (const auto open = weak_inbox.lock(); open && answer.has_more && open->take_the_shortcut(answer))
          return;
        post([this, answer = std::move(answer)]() mutable { answer_ = std::move(answer); });
      });
}

void AwaitedCall::use_shortcut(Shortcut shortcut) { inbox_->use_shortcut(std::move(shortcut)); }

std::optional<transport::RawAnswer> AwaitedCall::next() {
  while (!answer_) {
    if (const transport::Task task = inbox_->take()) {
      task();
    } else if (client_has_left_()) {
      return std::nullopt;
    }
  }
  return std::exchange(answer_, std::nullopt);
}

}  // namespace oipcheck::mocks
