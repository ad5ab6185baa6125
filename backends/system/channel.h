#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "backends/system/descriptor.h"

namespace oipcheck {

// A Channel carries whole messages between two of our processes. Use it from one thread at a time.
class Channel {
 public:
  // A child process finds its end of the channel under this descriptor.
  static constexpr int kInheritedDescriptor = 3;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // These return false, or nothing, if the other side has gone.
  bool send(std::string_view message) const;
  std::optional<std::string> receive() const;

  // Whether receive() now has a message, or the other side's end, to report.
  bool wait(std::chrono::milliseconds limit) const;

 private:
  Descriptor socket_;
};

}  // namespace oipcheck
