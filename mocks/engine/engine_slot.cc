#include "mocks/engine/engine_slot.h"

#include <mutex>

namespace oipcheck::mocks {

void EngineSlot::replace(std::unique_ptr<Engine> engine) {
  {
    const std::unique_lock lock(mutex_);
    engine_.swap(engine);
  }
  engine.reset();
}

bool EngineSlot::ready() const {
  const std::shared_lock lock(mutex_);
  return engine_ != nullptr;
}

void EngineSlot::infer(InferRequest request, InferCallback done, StreamCallback more,
                       std::stop_token cancellation, std::shared_ptr<backends::Caller> client) const {
  const Status status = call([&](Engine& engine) {
    engine.infer(std::move(request), std::exchange(done, {}), std::move(more), std::move(cancellation),
                 std::move(client));
    return Status();
  });
  if (!status.ok()) done(status);
}

std::pair<InferCallback, std::future<Result<InferResponse>>> awaited_callback() {
  // Shared, since the engine's thread may still be inside set_value() when get() returns.
  const auto answer = std::make_shared<std::promise<Result<InferResponse>>>();
  return {[answer](Result<InferResponse> response) { answer->set_value(std::move(response)); },
          answer->get_future()};
}

}  // namespace oipcheck::mocks
