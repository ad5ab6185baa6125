#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/codecs/calls.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/request.h"
#include "backends/codecs/rest_codec.h"
#include "backends/codecs/wire.h"

namespace oipcheck::transport {

// What a request asks for, as far as a reply can be held against it.
struct RequestSummary {
  struct Inference {
    std::string id;
    std::vector<std::string> outputs;
    BinaryOutputs binary_outputs;
    bool raw_contents = false;
    std::vector<std::string> shared_outputs;
    std::vector<std::string> classified_outputs;
    bool whole = true;  // False for one of several responses, which need not have every output.
  };

  Transport transport = Transport::kNone;
  std::optional<Route> route;          // Nothing for a raw call outside the protocol's six.
  std::optional<Inference> inference;  // Nothing if the request cannot be read.
};

RequestSummary summarize(const Request& request, Wire wire);

// A health or metadata call.
Request request_for(const Route& route, Transport transport);

// The inference that a request asks for, with its model and version, if a raw one can be read as such.
std::optional<InferRequest> inference_in(const Request& request);

// Whether inference_in() may find a sequence id. It is a quick test, which spares most requests a copy.
bool may_be_in_a_sequence(const Request& request);

inline GrpcForm grpc_form_of(Wire wire) {
  return encoding_of(wire) == Encoding::kBytes ? GrpcForm::kRaw : GrpcForm::kTyped;
}

}  // namespace oipcheck::transport
