#pragma once

// A profile chooses whether the mock answers as a clean server or as Triton does. docs/mock.md lists the
// differences.

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/messages.h"
#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

enum class Profile : std::uint8_t { kClean, kTriton };

struct WireError {
  WireStatus status;
  std::string message;
};

WireError wire_error(Profile profile, Action action, const Status& error);

// Returns the HTTP status for a request whose Content-Encoding the server does not know.
inline int unknown_encoding_status(Profile profile) { return profile == Profile::kTriton ? 501 : 415; }

// Fails for a request that the profile refuses, though the engine would take it.
Status check_for_profile(Profile profile, const InferRequest& request, Wire wire);
// Does the same for the parameters that came as gRPC's uint64.
Status check_unsigned_parameters(Profile profile, std::span<const std::string> names);

// Does the same for the JSON of a request that has been decoded, and for a response that is to be sent.
Status check_json_for_profile(Profile profile, std::string_view json, const InferRequest& decoded);
Status check_json_outputs(Profile profile, const InferResponse& response,
                          const BinaryOutputs& binary_outputs);

}  // namespace oipcheck::mocks
