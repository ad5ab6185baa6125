#include "harness/targets/client.h"
#include "mocks/engine/engine_slot.h"

namespace oipcheck {
namespace {

class DirectClient final : public Client {
 public:
  explicit DirectClient(const EngineSlot& engine) : engine_(engine) {}

  Reply exchange(const Request& request, const SendOptions& options) override {
    auto answer = engine_.infer(std::get<InferRequest>(request));
    if (answer.wait_for(options.timeout) != std::future_status::ready) return timed_out(options);
    Result<InferResponse> response = answer.get();
    if (response.ok()) return {.response = std::move(response)};
    return {Outcome::kRefusal, response.status().message(), response.status().code()};
  }

 private:
  const EngineSlot& engine_;
};

}  // namespace

std::unique_ptr<Client> make_direct_client(const EngineSlot& engine) {
  return std::make_unique<DirectClient>(engine);
}

}  // namespace oipcheck
