#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "backends/system/descriptor.h"

namespace oipcheck {

// Whole messages between two of our processes. Use from one thread at a time.
class Channel {
 public:
  // Where a child finds its end.
  static constexpr int kInheritedDescriptor = 3;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // False, or nothing, if the other side has gone.
  bool send(std::string_view message) const;
  std::optional<std::string> receive() const;

  // Whether receive() now has a message, or the other side's end, to report.
  bool wait(std::chrono::milliseconds limit) const;

 private:
  Descriptor socket_;
};

}  // namespace oipcheck
