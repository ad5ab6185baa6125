#include "mocks/engine/response_cache.h"

#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {

std::string ResponseCache::key_of(const InferRequest& request) {
  std::string key;
  for (const Tensor& input : request.inputs) {
    key += fmt::format("{}:{}{}{}{}:", input.name.size(), input.name, name_of(input.datatype),
                       format_shape(input.shape), input.bytes.size());
    key += input.bytes;
  }
  for (const RequestedOutput& output : request.outputs)
    key += fmt::format(">{}:{}{}", output.name.size(), output.name,
                       *count_parameter(output.parameters, kClassCount));
  return key;
}

std::optional<InferResponse> ResponseCache::find(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->response;
}

void ResponseCache::insert(std::string key, const InferResponse& response) {
  std::size_t size = sizeof(Entry) + key.size();
  for (const Tensor& output : response.outputs) size += sizeof output + output.bytes.size();
  const std::scoped_lock lock(mutex_);
  if (size > capacity_bytes_ || by_key_.contains(key)) return;
  entries_.push_front({std::move(key), response, size});
  by_key_[entries_.front().key] = entries_.begin();
  for (size_bytes_ += size; size_bytes_ > capacity_bytes_; entries_.pop_back()) {
    size_bytes_ -= entries_.back().size_bytes;
    by_key_.erase(entries_.back().key);
  }
}

void ResponseCache::clear() {
  const std::scoped_lock lock(mutex_);
  by_key_.clear();
  entries_.clear();
  size_bytes_ = 0;
}

}  // namespace oipcheck::mocks
