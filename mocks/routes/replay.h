#pragma once

// Replay wraps an endpoint, and answers raw calls with the replies that saved failures have seen. A call on
// a route that has no such reply goes on to the wrapped endpoint. It is thread-safe.

#include <mutex>

#include "fixtures/format/case.h"
#include "transport/endpoint/endpoint.h"

namespace oipcheck::mocks {

// Whether Replay would take any reply from the case.
bool has_seen_replies(const fixtures::Case& scenario);

class Replay final : public transport::EndpointWrapper {
 public:
  // It copies what it needs from the cases.
  Replay(transport::Endpoint& inner, std::span<const fixtures::Case> cases);

  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override;
  std::shared_ptr<transport::RequestStream> start_stream(transport::RawCall call,
                                                         transport::OnAnswer on_answer) override;

 private:
  class Stream;
  using Replies = std::vector<fixtures::SeenReply>;

  struct Key {
    Transport transport;
    std::string route;
    std::vector<Tensor> inputs;
    std::string id;  // For a request that cannot be read, this is its whole body.
  };
  struct Entry {
    Key key;
    Replies replies;
    std::size_t turn = 0;  // This says when it was last served.
  };

  static Key rest_key(std::string_view path, const Headers& headers, std::string_view body);
  static Key grpc_key(Action action, std::string_view message);
  static Key key_of(const fixtures::Exchange& exchange, Wire wire, bool streamed);

  // These return the replies of the next recorded call on the route with the same id and inputs, or else
  // those of the route's last call. They return null if the route has no recorded call.
  const Replies* find(const Key& key);
  const Replies* find(const transport::RawCall& call);

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t turns_ = 0;
};

}  // namespace oipcheck::mocks
