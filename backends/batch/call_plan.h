#pragma once

#include "backends/batch/copy_plan.h"

namespace oipcheck::backends {

// One call to the stream, and the pieces that it moves.
struct Call {
  CopyMethod method = CopyMethod::kMemcpy;
  std::span<const Copy> copies;
  std::span<const Piece> pieces;
};

// The calls that carry out a leg, which must outlive this.
class CallPlan {
 public:
  CallPlan(const Leg& leg, const CopyOptions& options);
  CallPlan(const CallPlan&) = delete;
  CallPlan& operator=(const CallPlan&) = delete;

  std::span<const Call> calls() const { return calls_; }

 private:
  std::vector<Copy> copies_;
  std::vector<Call> calls_;
};

}  // namespace oipcheck::backends
