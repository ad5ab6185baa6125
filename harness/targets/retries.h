#pragma once

#include <chrono>

#include "conformance/probes/peer.h"

namespace oipcheck {

// Decides whether one request is sent again after the server has turned it away. It does no waiting itself.
class Retries {
 public:
  // The pauses never come to more than `limit`.
  Retries(Patience patience, std::chrono::milliseconds limit) : patience_(patience), limit_(limit) {}

  // How long to pause before the next try. Nothing if this reply is the final one.
  std::optional<std::chrono::milliseconds> pause_after(const Reply& reply);

  // Whether a server that is still busy has been tried for long enough to call that lasting.
  bool tried_for_long() const;

 private:
  bool has_had_enough() const;

  Patience patience_;
  std::chrono::milliseconds limit_;
  std::chrono::milliseconds paused_{0};
  int retries_ = 0;
};

}  // namespace oipcheck
