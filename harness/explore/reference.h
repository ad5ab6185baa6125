#pragma once

#include "harness/targets/target.h"

namespace oipcheck {

// Where expected answers come from.
struct Reference {
  Target* target = nullptr;
  std::optional<Wire> wire;        // By default the case's own.
  std::optional<ModelSpec> model;  // On an embedded target, it stands for every model.
  bool plainly = false;  // Each request goes alone and each sequence whole, with no placement or fault.
  bool judges_refusals = false;  // Or else anything may come of a request that it refuses.
  bool nearly = false;           // See expecting_nearly().
  std::optional<Tolerance> tolerance;
};

// Replaces the case's expectations. Unimplemented says why it cannot, and any other error that the reference
// is lost.
Status take_expectations(const Reference& reference, Wire wire, Case& scenario);

// Whether the reference gives the answers that the case has taken from it, again and again.
Result<bool> repeats_itself(const Reference& reference, Wire wire, const Case& scenario);

}  // namespace oipcheck
