#include "mocks/service/journal.h"

#include "mocks/service/credential_mask.h"

namespace oipcheck::mocks {
namespace {

// A client can name any model, so counting by name needs bounds of its own.
constexpr std::size_t kMaxNamesCounted = 4096;
constexpr std::size_t kMaxNameBytes = 1024;

// A string or a map's node costs about this much beyond its text.
constexpr std::size_t kItemBytes = 96;

std::size_t size_of(const Parameters& parameters) {
  std::size_t size = 0;
  for (const auto& [name, value] : parameters) {
    size += kItemBytes + name.size();
    if (const auto* text = std::get_if<std::string>(&value)) size += text->size();
  }
  return size;
}

std::size_t size_without_bytes(const Arrival& arrival, const InferRequest& request) {
  std::size_t size = sizeof(JournalEntry) + kItemBytes + 2 * request.model.size() + request.version.size() +
                     request.id.size() + size_of(request.parameters);
  for (const auto& [name, value] : arrival.headers) size += kItemBytes + name.size() + value.size();
  for (const Tensor& input : request.inputs)
    size += sizeof input + input.name.size() + input.shape.size() * sizeof(std::int64_t) +
            size_of(input.parameters);
  for (const RequestedOutput& output : request.outputs)
    size += sizeof output + output.name.size() + size_of(output.parameters);
  return size;
}

}  // namespace

std::shared_ptr<const JournalEntry> Journal::record(Arrival arrival, const InferRequest& request,
                                                    std::string error) {
  std::size_t size = size_without_bytes(arrival, request) + error.size();
  std::size_t data_size = 0;
  for (const Tensor& input : request.inputs) data_size += input.bytes.size();
  std::shared_ptr<JournalEntry> entry;
  if (size <= capacity_bytes_) {
    const bool fits = size + data_size <= capacity_bytes_;
    if (fits) size += data_size;
    entry = std::make_shared<JournalEntry>();
    entry->arrival = std::move(arrival);
    entry->request = {request.model, request.version, request.id, request.parameters, {}, request.outputs};
    entry->error = std::move(error);
    entry->has_bytes = fits;
    for (const Tensor& input : request.inputs)
      entry->request.inputs.push_back(
          {input.name, input.datatype, input.shape, fits ? input.bytes : "", input.parameters});
    if (!keeps_credentials_) mask_credentials(*entry);
  }

  const std::scoped_lock lock(mutex_);
  ++count_;
  if (request.model.size() <= kMaxNameBytes &&
      (count_by_model_.size() < kMaxNamesCounted || count_by_model_.contains(request.model)))
    ++count_by_model_[request.model];
  if (!entry) return nullptr;
  entry->number = count_;
  kept_.push_back({entry, size, request.model});
  for (kept_bytes_ += size; kept_bytes_ > capacity_bytes_; kept_.pop_front())
    kept_bytes_ -= kept_.front().size_bytes;
  return entry;
}

std::vector<std::shared_ptr<const JournalEntry>> Journal::entries(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const JournalEntry>> found;
  for (const Kept& kept : kept_) {
    if (model.empty() || kept.model == model) found.push_back(kept.entry);
  }
  return found;
}

std::uint64_t Journal::count(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  if (model.empty()) return count_;
  const auto found = count_by_model_.find(model);
  return found == count_by_model_.end() ? 0 : found->second;
}

void Journal::clear() {
  const std::scoped_lock lock(mutex_);
  kept_.clear();
  kept_bytes_ = 0;
  count_ = 0;
  count_by_model_.clear();
}

}  // namespace oipcheck::mocks
