#pragma once

// The journal is the record of the calls that the mock has received. The service owns it. It is thread-safe.

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "backends/codecs/calls.h"
#include "backends/codecs/headers.h"
#include "backends/codecs/wire.h"
#include "backends/tensor/messages.h"
#include "mocks/service/outcome.h"

namespace oipcheck::mocks {

inline constexpr std::size_t kDefaultJournalBytes = std::size_t{8} << 20;

// An arrival says how a request came.
struct Arrival {
  Wire wire = Wire::kDirect;
  Headers headers;  // On gRPC these are the metadata.
  bool streamed = false;
  std::optional<Action> action = Action::kInfer;  // A call that the mock does not know has none.
};

struct JournalEntry {
  std::uint64_t number = 0;  // The inference requests are numbered from 1, and so are the other calls.
  std::uint64_t order = 0;   // This counts both together.
  Arrival arrival;
  InferRequest request;   // Of another call, it has only the model and the version.
  std::string error;      // It says why the request could not be decoded.
  bool has_bytes = true;  // It is false if the inputs were too large to keep.
  std::shared_ptr<const OutcomeSlot> outcome;
};

using JournalEntries = std::vector<std::shared_ptr<const JournalEntry>>;

// It keeps the latest calls, in the order of their arrival. Inference requests have room of their own, so
// that a client that polls for health cannot push them out.
class Journal {
 public:
  Journal(std::size_t capacity_bytes, bool keeps_credentials)
      : capacity_bytes_(capacity_bytes), keeps_credentials_(keeps_credentials) {}

  void record(Arrival arrival, const InferRequest& request, const std::shared_ptr<OutcomeSlot>& outcome,
              std::string error = {});

  // An empty name stands for every model. The first two are about inference requests, and the count includes
  // those that have been dropped.
  JournalEntries entries(std::string_view model) const;
  std::uint64_t count(std::string_view model) const;
  JournalEntries all_calls(std::string_view model) const;
  void clear();

 private:
  struct Kept {
    std::shared_ptr<const JournalEntry> entry;
    std::size_t size_bytes;
    std::string model;  // The entry's own may be masked.
  };

  struct Shelf {
    std::deque<Kept> kept;
    std::size_t size_bytes = 0;
    std::uint64_t count = 0;

    void add_entries_of(std::string_view model, JournalEntries& found) const;
  };

  const std::size_t capacity_bytes_;
  const bool keeps_credentials_;
  mutable std::mutex mutex_;
  Shelf inferences_;
  Shelf other_calls_;
  std::map<std::string, std::uint64_t, std::less<>> count_by_model_;
};

}  // namespace oipcheck::mocks
