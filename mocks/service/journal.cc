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
  std::size_t size = sizeof(JournalEntry) + sizeof(OutcomeSlot) + kItemBytes + 2 * request.model.size() +
                     request.version.size() + request.id.size() + size_of(request.parameters);
  for (const auto& [name, value] : arrival.headers) size += kItemBytes + name.size() + value.size();
  for (const Tensor& input : request.inputs)
    size += sizeof input + input.name.size() + input.shape.size() * sizeof(std::int64_t) +
            size_of(input.parameters);
  for (const RequestedOutput& output : request.outputs)
    size += sizeof output + output.name.size() + size_of(output.parameters);
  return size;
}

}  // namespace

void Journal::record(Arrival arrival, const InferRequest& request,
                     const std::shared_ptr<OutcomeSlot>& outcome, std::string error) {
  const bool infers = arrival.action && is_inference(*arrival.action);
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
    entry->outcome = outcome;
    for (const Tensor& input : request.inputs)
      entry->request.inputs.push_back(
          {input.name, input.datatype, input.shape, fits ? input.bytes : "", input.parameters});
    if (!keeps_credentials_) outcome->mask_with(mask_credentials(*entry));
  }

  const std::scoped_lock lock(mutex_);
  Shelf& shelf = infers ? inferences_ : other_calls_;
  ++shelf.count;
  if (infers && request.model.size() <= kMaxNameBytes &&
      (count_by_model_.size() < kMaxNamesCounted || count_by_model_.contains(request.model)))
    ++count_by_model_[request.model];
  if (!entry) return;
  entry->number = shelf.count;
  entry->order = inferences_.count + other_calls_.count;
  shelf.kept.push_back({entry, size, request.model});
  for (shelf.size_bytes += size; shelf.size_bytes > capacity_bytes_; shelf.kept.pop_front())
    shelf.size_bytes -= shelf.kept.front().size_bytes;
}

void Journal::Shelf::add_entries_of(std::string_view model, JournalEntries& found) const {
  for (const Kept& each : kept) {
    if (model.empty() || each.model == model) found.push_back(each.entry);
  }
}

JournalEntries Journal::entries(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  JournalEntries found;
  inferences_.add_entries_of(model, found);
  return found;
}

JournalEntries Journal::all_calls(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  JournalEntries found;
  inferences_.add_entries_of(model, found);
  other_calls_.add_entries_of(model, found);
  std::ranges::sort(found, {}, &JournalEntry::order);
  return found;
}

std::uint64_t Journal::count(std::string_view model) const {
  const std::scoped_lock lock(mutex_);
  if (model.empty()) return inferences_.count;
  const auto found = count_by_model_.find(model);
  return found == count_by_model_.end() ? 0 : found->second;
}

void Journal::clear() {
  const std::scoped_lock lock(mutex_);
  inferences_ = {};
  other_calls_ = {};
  count_by_model_.clear();
}

}  // namespace oipcheck::mocks
