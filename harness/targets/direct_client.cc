#include "harness/targets/direct_client.h"

#include "mocks/service/extension_calls.h"

namespace oipcheck::harness {
namespace {

transport::Reply refusal(const Status& error) {
  return {transport::Outcome::kRefusal, error.message(), error.code()};
}

class DirectClient final : public transport::Client {
 public:
  explicit DirectClient(mocks::Service& service) : transport::Client(Transport::kNone), service_(service) {}

  transport::Reply exchange(const Request& request, const transport::SendOptions& options) override {
    // Shared memory is registered with these.
    if (const auto* raw = std::get_if<RawGrpc>(&request)) {
      const Action action = find_grpc_action(raw->method).value();
      const Result<std::string> reply =
          mocks::call_extension(mocks::ServiceCall(service_, action), {action, raw->body});
      return reply.ok() ? transport::Reply{.body = *reply} : refusal(reply.status());
    }
    auto answer = mocks::ServiceCall(service_, Action::kInfer, options.cancellation)
                      .infer(std::get<InferRequest>(request), {});
    const auto deadline = std::chrono::steady_clock::now() + options.timeout;
    while (answer.wait_for(std::min(options.timeout, transport::kInterruptionPoll)) !=
           std::future_status::ready) {
      if (options.is_cancelled()) return transport::cancelled();
      if (std::chrono::steady_clock::now() >= deadline) return transport::timed_out(options);
    }
    Result<InferResponse> response = answer.get();
    if (!response.ok() && options.is_cancelled()) return transport::cancelled();
    return response.ok() ? transport::Reply{.response = std::move(response)} : refusal(response.status());
  }

 private:
  mocks::Service& service_;
};

}  // namespace

std::unique_ptr<transport::Client> make_direct_client(mocks::Service& service) {
  return std::make_unique<DirectClient>(service);
}

}  // namespace oipcheck::harness
