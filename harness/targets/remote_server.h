#pragma once

#include "harness/targets/remote_endpoint.h"

namespace oipcheck::harness {

struct RemoteOptions {
  std::optional<std::string> rest_url;
  std::optional<std::string> grpc_address;
  std::chrono::milliseconds timeout{0};
  transport::ConnectionOptions connection;
};

// Another server, on the transports that the user has named. Each request goes to the one that its form
// belongs to.
class RemoteServer final : public transport::Endpoint {
 public:
  // It does not connect, and fails only for options that are malformed.
  static Result<std::unique_ptr<RemoteServer>> make(const RemoteOptions& options);

  bool reaches(Wire wire) const { return transports_.contains(transport_of(wire)); }
  // From now on it offers no other forms than these, if there are any.
  void restrict_to(std::vector<Wire> wires) { wires_ = std::move(wires); }

  // The server must reach the form.
  RemoteEndpoint& transport_for(Wire wire) { return transports_.at(transport_of(wire)); }

  // With no models, until the server itself is ready.
  Status wait_until_ready(std::span<const conformance::ModelVersion> models, std::chrono::milliseconds limit);
  // On the transport of that form. A broken liveness route is for a probe to report, so any answer will do.
  Status check_alive(Wire wire) { return transport_for(wire).check_alive(Action::kServerMetadata); }
  // On each transport that it offers.
  Status check_alive();

  bool offers(Wire wire) const override;
  transport::Reply send(const Request& request, const transport::SendOptions& options) override {
    return transport_for(options.wire).send(request, options);
  }
  transport::Reply stream(std::span<const InferRequest> requests, const transport::SendOptions& options,
                          const transport::OnMessage& on_message) override {
    return transport_for(options.wire).stream(requests, options, on_message);
  }
  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override {
    RemoteEndpoint& endpoint = transports_.at(call.transport);
    endpoint.start_call(std::move(call), std::move(on_answer));
  }
  std::shared_ptr<transport::RequestStream> start_stream(transport::RawCall call,
                                                         transport::OnAnswer on_answer) override {
    return transports_.at(Transport::kGrpc).start_stream(std::move(call), std::move(on_answer));
  }

 private:
  std::map<Transport, RemoteEndpoint> transports_;
  std::vector<Wire> wires_;
};

}  // namespace oipcheck::harness
