#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "conformance/conversation/serving.h"
#include "transport/clients/client.h"
#include "transport/endpoint/endpoint.h"
#include "transport/wrappers/retries.h"

namespace oipcheck::harness {

// One transport of another server, and what is known of its health and its models. All that is sent to the
// server passes here. Beside the calls of an endpoint, only the last why_absent() may be made from several
// threads at once.
class RemoteEndpoint final : public transport::Endpoint {
 public:
  // `plain_form` is the one for calls that carry no tensors.
  RemoteEndpoint(Wire plain_form, std::unique_ptr<transport::Client> client,
                 std::chrono::milliseconds timeout)
      : plain_form_(plain_form), client_(std::move(client)), retrying_(*client_), timeout_(timeout) {}

  bool offers(Wire wire) const override { return client_->offers(wire); }
  transport::Reply send(const Request& request, const transport::SendOptions& options) override;
  transport::Reply stream(std::span<const InferRequest> requests, const transport::SendOptions& options,
                          const transport::OnMessage& on_message) override;
  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override {
    client_->start_call(std::move(call), std::move(on_answer));
  }
  std::shared_ptr<transport::RequestStream> start_stream(transport::RawCall call,
                                                         transport::OnAnswer on_answer) override {
    return client_->start_stream(std::move(call), std::move(on_answer));
  }

  // Asks the server only at first and after a request went unanswered. An error ends the run, so that a
  // dead or silent server does not cost a timeout for every case. With a `second_call`, an answer to that
  // will do.
  Status check_alive(std::optional<Action> second_call = {});

  // Fails once several cases in a row have timed out.
  Status check_answering();

  // With no models, until the server itself is ready.
  Status wait_until_ready(std::span<const conformance::ModelVersion> models,
                          std::chrono::steady_clock::time_point deadline);

  // Why the model is not served, if it is not. The server is asked once for each.
  Result<std::optional<std::string>> why_absent(const conformance::ModelVersion& wanted);

  // The same, as it stands now that the model has refused a request.
  std::optional<std::string> why_absent(const conformance::ModelVersion& wanted,
                                        const transport::Reply& refusal);

  // A call outside the cases. Any reply will do; having none is an error.
  Result<transport::Reply> ask(const Route& route);

 private:
  transport::Reply ask(const Route& route, std::chrono::milliseconds timeout);
  void note(const transport::Reply& reply);
  bool is_proven(const std::string& model);
  Status unanswered(const transport::Reply& reply) const;
  std::string_view name() const { return transport_of(plain_form_) == Transport::kRest ? "REST" : "gRPC"; }

  Wire plain_form_;
  std::unique_ptr<transport::Client> client_;
  transport::Retrying retrying_;
  std::chrono::milliseconds timeout_;
  std::map<conformance::ModelVersion, std::optional<std::string>> absences_;
  bool ever_reached_ = false;

  std::mutex mutex_;
  std::set<std::string> proven_models_;  // Those to which an inference has succeeded.
  // Since the last check:
  bool missed_a_reply_ = false;
  bool timed_out_ = false;
  // The cases that timed out since the last reply:
  int silent_cases_ = 0;
};

}  // namespace oipcheck::harness
