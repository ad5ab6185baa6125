#pragma once

// The journal is the record of the inference requests that the mock has received. The service owns it. It is
// thread-safe.

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "backends/codecs/headers.h"
#include "backends/codecs/wire.h"
#include "backends/tensor/messages.h"

namespace oipcheck::mocks {

inline constexpr std::size_t kDefaultJournalBytes = std::size_t{8} << 20;

// An arrival says how a request came.
struct Arrival {
  Wire wire = Wire::kDirect;
  Headers headers;  // On gRPC these are the metadata.
  bool streamed = false;
};

struct JournalEntry {
  std::uint64_t number = 0;  // Entries are numbered from 1.
  Arrival arrival;
  InferRequest request;
  std::string error;                          // It says why the request could not be decoded.
  bool has_bytes = true;                      // It is false if the inputs were too large to keep.
  mutable std::atomic<bool> made_up = false;  // It is set once the answer is known to be made up.
};

// It keeps the latest inference requests, in the order of their arrival.
class Journal {
 public:
  Journal(std::size_t capacity_bytes, bool keeps_credentials)
      : capacity_bytes_(capacity_bytes), keeps_credentials_(keeps_credentials) {}

  // Returns the entry, or null if it is too large to keep.
  std::shared_ptr<const JournalEntry> record(Arrival arrival, const InferRequest& request,
                                             std::string error = {});

  // An empty name stands for every model. The count includes the entries that have been dropped.
  std::vector<std::shared_ptr<const JournalEntry>> entries(std::string_view model) const;
  std::uint64_t count(std::string_view model) const;
  void clear();

 private:
  struct Kept {
    std::shared_ptr<const JournalEntry> entry;
    std::size_t size_bytes;
    std::string model;  // The entry's own may be masked.
  };

  const std::size_t capacity_bytes_;
  const bool keeps_credentials_;
  mutable std::mutex mutex_;
  std::deque<Kept> kept_;
  std::size_t kept_bytes_ = 0;
  std::uint64_t count_ = 0;
  std::map<std::string, std::uint64_t, std::less<>> count_by_model_;
};

}  // namespace oipcheck::mocks
