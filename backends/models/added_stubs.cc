#include "backends/models/added_stubs.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t kMaxAddedStubs = 10'000;
constexpr std::size_t kMaxAddedBytes = kMaxMessageBytes;

// A short text can generate a large tensor.
std::size_t tensor_bytes_in(const Stub& stub) {
  std::size_t size = 0;
  for (const InputPattern& input : stub.inputs) size += input.bytes ? input.bytes->size() : 0;
  for (const Result<InferResponse>& response : stub.responses) {
    if (!response.ok()) continue;
    for (const Tensor& output : response->outputs) size += output.bytes.size();
  }
  return size;
}

}  // namespace

Result<std::string> AddedStubs::add(Stub stub, std::string json) {
  const std::size_t size = tensor_bytes_in(stub) + json.size();
  const std::scoped_lock lock(mutex_);
  if (stubs_.size() == kMaxAddedStubs || size_bytes_ + size > kMaxAddedBytes)
    return invalid_argument("the added stubs are limited to {} and {} GiB; delete some, or reset the mock",
                            kMaxAddedStubs, kMaxAddedBytes >> 30);
  std::string id = std::to_string(++added_count_);
  if (stub.name.empty()) stub.name = "stub " + id;
  stubs_.push_back(std::make_shared<const AddedStub>(AddedStub{id, std::move(stub), std::move(json), size}));
  size_bytes_ += size;
  return id;
}

bool AddedStubs::remove(std::string_view id) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(stubs_, id, &AddedStub::id);
  if (found == stubs_.end()) return false;
  size_bytes_ -= (*found)->size_bytes;
  stubs_.erase(found);
  return true;
}

void AddedStubs::clear() {
  const std::scoped_lock lock(mutex_);
  stubs_.clear();
  size_bytes_ = 0;
}

AddedStubs::List AddedStubs::all() const {
  const std::scoped_lock lock(mutex_);
  return {stubs_.rbegin(), stubs_.rend()};
}

AddedStubs::List AddedStubs::of_model(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  List found;
  std::copy_if(stubs_.rbegin(), stubs_.rend(), std::back_inserter(found),
               [&](const auto& added) { return added->stub.model == model; });
  return found;
}

}  // namespace oipcheck::backends
