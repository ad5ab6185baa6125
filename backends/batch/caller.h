#pragma once

// A Caller is the client behind a request, as a stub sees it. The requests that models make on its behalf
// share it. It is thread-safe.

#include <mutex>

#include "backends/codecs/headers.h"

namespace oipcheck::backends {

struct StubChoice {
  std::string name;
  bool matched = false;  // If false, no stub matched, and this one came nearest.
};

class Caller {
 public:
  explicit Caller(Headers headers) : headers_(std::move(headers)) {}

  const Headers& headers() const { return headers_; }

  void note(StubChoice choice) {
    const std::scoped_lock lock(mutex_);
    // In an ensemble, the miss of one step must not be hidden by the match of another.
    if (choice_.name.empty() || choice_.matched) choice_ = std::move(choice);
  }

  StubChoice stub_choice() const {
    const std::scoped_lock lock(mutex_);
    return choice_;
  }

 private:
  const Headers headers_;
  mutable std::mutex mutex_;
  StubChoice choice_;
};

}  // namespace oipcheck::backends
