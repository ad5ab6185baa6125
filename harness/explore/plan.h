#pragma once

#include "conformance/probes/model_under_test.h"
#include "harness/explore/reference.h"

namespace oipcheck::harness {

// A model that is being explored.
struct ExploredModel {
  conformance::ModelUnderTest model;
  std::optional<backends::ModelSpec> own;  // If it runs on the embedded mock.
  // Of an echo's outputs, by their inputs'. With none, each output has its input's name or is numbered.
  std::map<std::string, std::string> output_names;
  bool numbers_outputs = false;
  std::optional<Reference> reference;  // In place of the echo, if there is one.
  bool diffs = false;
  bool may_crash = false;  // It may be sent the requests that are known to abort some servers.
  Variation variation;     // What the reference has been seen not to repeat.

  bool stateful() const { return model.config && model.config->stateful; }
  bool batched() const { return model.config && model.config->batched; }
  bool takes_any_shape() const { return model.takes_any_tensors() && !model.sample; }
  bool takes_any_name() const { return takes_any_shape() && output_names.empty(); }
};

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
  InferRequest request;
  Flaw flaw = Flaw::kNone;
  JsonLayout layout = JsonLayout::kFlat;
  std::optional<backends::RequestMemory> memory;
};

struct PlannedStep {
  std::vector<PlannedRequest> requests;
  fixtures::Faults faults;
};

// A case with no expectations, which can therefore be changed freely.
struct Plan {
  Wire wire = Wire::kDirect;
  std::vector<PlannedStep> steps;
  backends::ModelMemory memory;
  std::optional<std::size_t> pinned_pool_bytes;
};

// The plan's requests, of which the flawed ones are to be refused and the others to succeed. Nothing if the
// plan is not one that the model must take.
std::optional<fixtures::Case> requests_of(const ExploredModel& explored, Plan plan);

// Whether the reference is asked about the plan.
bool needs_the_reference(const ExploredModel& explored, const Plan& plan);

// Gives `explore` its expectations, around any that have come from the reference.
void settle_expectations(const ExploredModel& explored, const Plan& plan, fixtures::Case& scenario);

}  // namespace oipcheck::harness
