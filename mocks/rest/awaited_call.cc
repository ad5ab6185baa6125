#include "mocks/rest/awaited_call.h"

#include <atomic>
#include <condition_variable>
#include <list>

namespace oipcheck::mocks {
namespace {

constexpr auto kClientCheckInterval = std::chrono::milliseconds(50);
// A model may write faster than its client reads, and cannot be made to wait.
constexpr std::size_t kMaxUnsentBytes = std::size_t{256} << 20;
constexpr std::size_t kOverheadOfAPiece = 256;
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

  std::atomic<std::size_t>& unsent_bytes() { return unsent_bytes_; }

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
  std::atomic<std::size_t> unsent_bytes_ = 0;
};

AwaitedCall::AwaitedCall(transport::Endpoint& endpoint, transport::RawCall call,
                         std::function<bool()> client_has_left)
    : inbox_(std::make_shared<TaskInbox>()), client_has_left_(std::move(client_has_left)) {
  // Tasks run only within next(). One that comes after this object has gone finds no inbox, and is dropped.
  call.offload = [weak_inbox = std::weak_ptr(inbox_)](transport::Task task) {
    if (const auto open = weak_inbox.lock()) open->post(std::move(task));
  };
  call.cancellation = cancellation_.get_token();
  call.client_has_left = client_has_left_;
  endpoint.start_call(std::move(call), [this, weak_inbox = std::weak_ptr(inbox_),
                                        stop = cancellation_](transport::RawAnswer answer) {
    const auto open = weak_inbox.lock();
    if (!open || stop.stop_requested() || (answer.has_more && open->take_the_shortcut(answer))) return;
    const std::size_t size = answer.has_more ? answer.body.size() + kOverheadOfAPiece : 0;
    if (open->unsent_bytes().fetch_add(size) > kMaxUnsentBytes) {
      answer = {.delivery = {.transport_fault = transport::Delivery::TransportFault::kCutOff}};
      stop.request_stop();
    }
    open->post([this, size, answer = std::move(answer)]() mutable {
      inbox_->unsent_bytes() -= size;
      answer_ = std::move(answer);
    });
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
