// The response cache answers a request whose inputs a model has already had. Its scheduler owns it. It is
// thread-safe.
#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "backends/tensor/messages.h"

namespace oipcheck::mocks {

class ResponseCache {
 public:
  explicit ResponseCache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  // As in Triton, a request's id and parameters are no part of its key.
  static std::string key_of(const InferRequest& request);

  std::optional<InferResponse> find(const std::string& key);
  // The entries that were used longest ago make room.
  void insert(std::string key, const InferResponse& response);
  void clear();

 private:
  struct Entry {
    std::string key;
    InferResponse response;
    std::size_t size_bytes = 0;
  };

  const std::size_t capacity_bytes_;
  std::mutex mutex_;
  std::list<Entry> entries_;  // The one that was used last is at the front.
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_key_;
  std::size_t size_bytes_ = 0;
};

}  // namespace oipcheck::mocks
