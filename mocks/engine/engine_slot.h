#pragma once

#include <future>
#include <memory>
#include <shared_mutex>

#include "mocks/engine/engine.h"

namespace oipcheck {

// The engine behind the sockets, which can be replaced while they stay open. With none in the slot,
// every call is unavailable.
class EngineSlot {
 public:
  // Returns when the previous engine has answered all its requests and is gone.
  void replace(std::unique_ptr<Engine> engine);

  bool ready() const;
  Result<ModelMetadata> model_metadata(std::string_view name, std::string_view version) const;
  void infer(InferRequest request, InferCallback done) const;
  std::future<Result<InferResponse>> infer(InferRequest request) const;

 private:
  mutable std::shared_mutex mutex_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace oipcheck
