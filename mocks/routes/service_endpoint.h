#pragma once

// This endpoint is the mock's service. It routes and decodes the raw calls of both transports, and it takes
// requests of the form `direct`, which enter the engine with no codec or socket. No thread waits for a model
// in a raw call.

#include "mocks/service/service.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

class ServiceEndpoint final : public transport::Endpoint {
 public:
  // The service must outlive the endpoint.
  explicit ServiceEndpoint(Service& service) : service_(service) {}

  bool offers(Wire wire) const override { return transport_of(wire) == Transport::kNone; }
  transport::Reply send(const Request& request, const transport::SendOptions& options) override;
  // The form `direct` has no streams, so this throws.
  transport::Reply stream(std::span<const InferRequest> requests, const transport::SendOptions& options,
                          const transport::OnMessage& on_message) override;

  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override;
  std::shared_ptr<transport::RequestStream> start_stream(transport::RawCall call,
                                                         transport::OnAnswer on_answer) override;

 private:
  Service& service_;
};

}  // namespace oipcheck::mocks
