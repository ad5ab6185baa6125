#include "harness/targets/direct_client.h"

#include "mocks/service/extension_calls.h"

namespace oipcheck {
namespace {

Reply refusal(const Status& error) { return {Outcome::kRefusal, error.message(), error.code()}; }

class DirectClient final : public Client {
 public:
  explicit DirectClient(Service& service) : Client(Transport::kNone), service_(service) {}

  Reply exchange(const Request& request, const SendOptions& options) override {
    // Shared memory is registered with these.
    if (const auto* raw = std::get_if<RawGrpc>(&request)) {
      const Action action = find_grpc_action(raw->method).value();
      const Result<std::string> reply = call_extension(ServiceCall(service_, action), {action, raw->body});
      return reply.ok() ? Reply{.body = *reply} : refusal(reply.status());
    }
    auto answer = ServiceCall(service_, Action::kInfer, options.cancellation)
                      .infer(std::get<InferRequest>(request), {});
    const auto deadline = std::chrono::steady_clock::now() + options.timeout;
    while (answer.wait_for(std::min(options.timeout, kInterruptionPoll)) != std::future_status::ready) {
      if (options.is_cancelled()) return cancelled();
      if (std::chrono::steady_clock::now() >= deadline) return timed_out(options);
    }
    Result<InferResponse> response = answer.get();
    if (!response.ok() && options.is_cancelled()) return cancelled();
    return response.ok() ? Reply{.response = std::move(response)} : refusal(response.status());
  }

 private:
  Service& service_;
};

}  // namespace

std::unique_ptr<Client> make_direct_client(Service& service) {
  return std::make_unique<DirectClient>(service);
}

}  // namespace oipcheck
