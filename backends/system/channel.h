#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/system/descriptor.h"
#include "backends/tensor/status.h"

namespace oipcheck {

// One end is for this process, and one for another. No program that is started inherits either.
struct SocketPair {
  Descriptor ours;
  Descriptor theirs;
};

Result<SocketPair> make_socket_pair();

// A Channel carries whole messages between two of our processes. One thread may send while another receives.
class Channel {
 public:
  // A child process finds its end of the channel under this descriptor.
  static constexpr int kInheritedDescriptor = 3;

  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  // These return false, or nothing, if the other side has gone.
  bool send(std::string_view message, std::span<const int> descriptors = {}) const;
  std::optional<std::string> receive() const;

  // Whether receive() now has a message, or the other side's end, to report.
  bool wait(std::chrono::milliseconds limit) const;

  // A send fails if the other side has taken nothing for so long.
  void limit_sends(std::chrono::milliseconds limit) const;
  // Ends every send and receive, now and later. What has already come can still be received.
  void shut_down() const;

 private:
  Descriptor socket_;
};

}  // namespace oipcheck
