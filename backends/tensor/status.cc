#include "backends/tensor/status.h"

#include <array>

namespace oipcheck {

std::string_view name_of(Code code) {
  static constexpr std::array kNames{"ok",          "invalid_argument", "not_found", "unimplemented",
                                     "unavailable", "internal"};
  return kNames.at(static_cast<std::size_t>(code));
}

Status Status::within(std::string_view place) const {
  if (ok()) return {};
  return Status(code_, fmt::format("{}: {}", place, message_)).because(cause_);
}

Status Status::because(Cause cause) const {
  Status status = *this;
  if (cause_ == Cause::kOther) status.cause_ = cause;
  return status;
}

}  // namespace oipcheck
