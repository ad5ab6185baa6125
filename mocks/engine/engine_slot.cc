#include "mocks/engine/engine_slot.h"

#include <mutex>

namespace oipcheck {
namespace {

Status not_serving() { return unavailable("the server is not serving models"); }

}  // namespace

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

Result<ModelMetadata> EngineSlot::model_metadata(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  return engine_ ? engine_->model_metadata(name, version) : not_serving();
}

void EngineSlot::infer(InferRequest request, InferCallback done) const {
  const std::shared_lock lock(mutex_);
  if (engine_) {
    engine_->infer(std::move(request), std::move(done));
  } else {
    done(not_serving());
  }
}

std::future<Result<InferResponse>> EngineSlot::infer(InferRequest request) const {
  const auto answer = std::make_shared<std::promise<Result<InferResponse>>>();
  auto future = answer->get_future();
  infer(std::move(request),
        [answer](Result<InferResponse> response) { answer->set_value(std::move(response)); });
  return future;
}

}  // namespace oipcheck
