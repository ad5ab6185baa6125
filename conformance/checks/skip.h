#pragma once

#include <cstdint>
#include <string>

namespace oipcheck::conformance {

// Why a case or a probe ended with no verdict. The cause decides how it is counted, and the reason is for
// people.
struct Skip {
  enum class Cause : std::uint8_t {
    kOther,
    kServerLacks,   // The server does not have the wire form or the extension.
    kTurnedAway,    // The server was busy, or found the request too large.
    kNoVerdict,     // The user wanted this checked, so the run cannot exit with 0.
    kInapplicable,  // The probe is for another kind of model. Neither this nor the next three is listed.
    kNeedsEcho,
    kNeedsSample,
    kDecoupled,  // The probe sends plain calls, and the model answers only on a stream.
  };

  std::string reason;
  Cause cause = Cause::kOther;
};

constexpr bool is_inapplicable(Skip::Cause cause) {
  using enum Skip::Cause;
  return cause == kInapplicable || cause == kNeedsEcho || cause == kNeedsSample || cause == kDecoupled;
}

}  // namespace oipcheck::conformance
