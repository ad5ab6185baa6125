#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "fixtures/format/case.h"

// What a case asks of a wire form and of a target.
namespace oipcheck {

struct Carriage {
  enum class Level : std::uint8_t { kExact, kOptional, kImpossible };
  Level level = Level::kExact;
  std::string what;  // The value that sets the level: "FP16", "NaN or infinity".
};

// How well the form carries the request's tensors and those expected back.
Carriage carriage_of(const Exchange& exchange, Wire wire);
Carriage carriage_of(const Case& scenario, Wire wire);

// The first thing in the case that only the embedded mock can do.
std::optional<std::string> mock_control_needed(const Case& scenario);

// One more than the highest GPU that the case names.
int gpus_needed(const Case& scenario);

}  // namespace oipcheck
