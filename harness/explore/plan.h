#pragma once

// A plan is a case with no expectations, so any part of it can be changed. The expectations are worked out
// afresh each time that it becomes a case.

#include "harness/explore/explored_model.h"

namespace oipcheck::harness {

// What makes a request invalid, in its first input.
enum class Flaw : std::uint8_t {
  kNone,
  kRowMissing,
  kRowTooMany,
  kNegativeSize,
  kHugeSize,
  kUnknownDatatype
};

struct PlannedRequest {
  fixtures::Exchange exchange;  // Its request is a valid inference, to which the flaw is added last.
  Flaw flaw = Flaw::kNone;

  InferRequest& request() { return std::get<InferRequest>(exchange.request); }
  const InferRequest& request() const { return std::get<InferRequest>(exchange.request); }
};

// Its requests are sent together or, to a decoupled model, on one stream.
struct PlannedStep {
  std::vector<PlannedRequest> requests;
  fixtures::Faults faults;
};

struct Plan {
  Wire wire = Wire::kDirect;
  std::vector<PlannedStep> steps;
  backends::ModelMemory memory;
  std::optional<std::size_t> pinned_pool_bytes;

  std::size_t request_count() const;
  bool has_a_flaw() const;
};

// Returns the plan's requests, of which the flawed ones are to be refused and the others to succeed. It
// returns nothing if the plan is not one that the model must take.
std::optional<fixtures::Case> requests_of(const ExploredModel& explored, Plan plan);

// Returns whether the reference is asked about the plan.
bool needs_the_reference(const ExploredModel& explored, const Plan& plan);

// Returns whether the request only repeats or drops rows of the sample, within the batch size that the
// model's configuration promises. The model then has no reason to refuse it.
bool is_promised(const ExploredModel& explored, const InferRequest& request);

// Gives `explore` its expectations, around any that have come from the reference.
void settle_expectations(const ExploredModel& explored, const Plan& plan, fixtures::Case& scenario);

}  // namespace oipcheck::harness
