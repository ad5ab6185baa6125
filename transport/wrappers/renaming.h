#pragma once

// Renaming wraps an endpoint, and gives requests the model names and sequence ids that suit another server.

#include <map>
#include <mutex>

#include "transport/endpoint/endpoint.h"

namespace oipcheck::transport {

// It maps the fixtures' model names to another server's. In those, {signature} stands for the datatype and
// rank of each of a request's inputs, as in FP32_2_BYTES_1.
using ModelMap = std::map<std::string, std::string, std::less<>>;

// Returns the name that the server has for the request's model.
std::string mapped_model(const ModelMap& models, const Request& request);

// Fits one case's requests to another server. They get its names for the models, and sequence ids that no
// other case, form or run is using there. A reply that repeats such an id has the case's own again.
class Renaming final : public EndpointWrapper {
 public:
  // The map must outlive it.
  Renaming(Endpoint& server, const ModelMap& models) : EndpointWrapper(server), models_(models) {}

  Reply send(const Request& request, const SendOptions& options) override;
  Reply stream(std::span<const InferRequest> requests, const SendOptions& options,
               const OnMessage& on_message) override;

 private:
  Request apply(Request request);
  Reply undo(Reply reply);

  const ModelMap& models_;
  std::mutex mutex_;
  std::map<Parameter, Parameter> theirs_by_ours_;
  std::map<Parameter, Parameter> ours_by_theirs_;
};

}  // namespace oipcheck::transport
