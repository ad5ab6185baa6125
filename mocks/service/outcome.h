#pragma once

// An outcome is what came of one call. The call fills it in as it goes, and the journal shows it.

#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "backends/batch/caller.h"

namespace oipcheck::mocks {

struct CallOutcome {
  std::optional<int> status;  // This is HTTP's or gRPC's. There is none until the reply begins.
  std::string error;
  backends::StubChoice stub;
  std::size_t response_count = 0;  // It counts those with outputs.
  bool made_up = false;
  bool has_ended = false;
  bool is_cancelled = false;  // The client left before the end.
};

// It is thread-safe.
class OutcomeSlot {
 public:
  explicit OutcomeSlot(std::stop_token cancellation) : cancellation_(std::move(cancellation)) {}

  // The masker gets the text of an error before that is kept. Call it before any other function.
  void mask_with(std::function<void(std::string&)> masker) { masker_ = std::move(masker); }

  void note_response(bool has_outputs, bool made_up, backends::StubChoice stub);
  // A stream has its status before its end.
  void begin(int status);
  void end(int status, std::string_view error = "");

  CallOutcome get() const;

 private:
  bool is_closed() const { return outcome_.has_ended || cancellation_.stop_requested(); }

  const std::stop_token cancellation_;
  std::function<void(std::string&)> masker_;
  mutable std::mutex mutex_;
  CallOutcome outcome_;
};

}  // namespace oipcheck::mocks
