// This is the route /metrics, which the mock serves on its REST port, and alone on a port of its own.
#pragma once

#include "mocks/service/service.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

bool asks_for_metrics(const transport::RawCall& call);
transport::RawAnswer answer_with_metrics(const Service& service, const transport::RawCall& call);

// It passes on only the calls of that route.
class MetricsOnly final : public transport::EndpointWrapper {
 public:
  using EndpointWrapper::EndpointWrapper;
  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override;
};

}  // namespace oipcheck::mocks
