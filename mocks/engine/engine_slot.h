#pragma once

// The slot holds the engine behind the sockets, so that it can be replaced while they stay open. The host or
// the embedded target owns the slot. It is thread-safe.

#include <future>
#include <memory>
#include <shared_mutex>

#include "mocks/engine/engine.h"

namespace oipcheck::mocks {

// With no engine in the slot, every call is unavailable.
class EngineSlot {
 public:
  // Returns when the previous engine has answered all its requests and is gone.
  void replace(std::unique_ptr<Engine> engine);

  bool ready() const;
  // Calls a function or member of the engine that returns a Status or a Result.
  template <typename Member, typename... Args>
  std::invoke_result_t<Member, Engine&, Args...> call(Member member, Args&&... args) const {
    const std::shared_lock lock(mutex_);
    if (!engine_) return unavailable("the server is not serving models");
    return std::invoke(member, *engine_, std::forward<Args>(args)...);
  }

  // This works as Engine::infer() does.
  void infer(InferRequest request, InferCallback done, StreamCallback more = {},
             std::stop_token cancellation = {}, std::shared_ptr<backends::Caller> client = {}) const;

 private:
  mutable std::shared_mutex mutex_;
  std::unique_ptr<Engine> engine_;
};

// Returns a callback, and the answer that it will be given.
std::pair<InferCallback, std::future<Result<InferResponse>>> awaited_callback();

}  // namespace oipcheck::mocks
