#pragma once

#include <mutex>

#include "fixtures/format/case.h"
#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

// The replies that saved failures have seen. Thread-safe.
class Replay {
 public:
  explicit Replay(std::span<const fixtures::Case> cases);

  bool empty() const { return entries_.empty(); }

  // Those of the next recorded call on that route with the same id and inputs, or else of its last. Null if
  // it has none.
  const std::vector<fixtures::SeenReply>* answer(const RestCall& call);
  const std::vector<fixtures::SeenReply>* answer(Action action, std::string_view message);

 private:
  struct Key {
    Transport transport;
    std::string route;
    std::vector<Tensor> inputs;
    std::string id;  // Or all of a request that cannot be read.
  };
  struct Entry {
    Key key;
    std::vector<fixtures::SeenReply> replies;
    std::size_t turn = 0;  // When it was last served.
  };

  static Key key_of(const RestCall& call);
  static Key key_of(Action action, std::string_view message);
  static Key key_of(const fixtures::Exchange& exchange, Wire wire, bool streamed);
  const std::vector<fixtures::SeenReply>* find(const Key& key);

  std::mutex mutex_;
  std::vector<Entry> entries_;
  std::size_t turns_ = 0;
};

Delivery delivery_of(const fixtures::SeenReply& seen);

}  // namespace oipcheck::mocks
