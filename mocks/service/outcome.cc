#include "mocks/service/outcome.h"

namespace oipcheck::mocks {

void OutcomeSlot::note_response(bool has_outputs, bool made_up, backends::StubChoice stub) {
  const std::scoped_lock lock(mutex_);
  outcome_.stub = std::move(stub);
  if (is_closed()) return;
  if (has_outputs) ++outcome_.response_count;
  if (made_up) outcome_.made_up = true;
}

void OutcomeSlot::begin(int status) {
  const std::scoped_lock lock(mutex_);
  if (!is_closed()) outcome_.status = status;
}

void OutcomeSlot::end(int status, std::string_view error) {
  // The journal does not count this text against its limit.
  constexpr std::size_t kMaxErrorBytes = 600;
  std::string text(error);
  if (masker_ && !text.empty()) masker_(text);
  const std::scoped_lock lock(mutex_);
  if (is_closed()) return;
  outcome_.status = outcome_.status.value_or(status);
  outcome_.error = excerpt(text, kMaxErrorBytes);
  outcome_.has_ended = true;
}

CallOutcome OutcomeSlot::get() const {
  const std::scoped_lock lock(mutex_);
  CallOutcome outcome = outcome_;
  outcome.is_cancelled = !outcome.has_ended && cancellation_.stop_requested();
  if (outcome.is_cancelled) outcome.has_ended = true;
  return outcome;
}

}  // namespace oipcheck::mocks
