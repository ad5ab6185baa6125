#pragma once

#include <map>
#include <string>

#include "backends/memory/memory.h"

namespace oipcheck {

struct TensorLocations {
  Location otherwise;
  std::map<std::string, Location, std::less<>> by_name;

  Location of(std::string_view name) const {
    const auto found = by_name.find(name);
    return found == by_name.end() ? otherwise : found->second;
  }
};

// Where one request's inputs arrive, and where its outputs are granted, whatever the model prefers.
struct RequestMemory {
  TensorLocations inputs;
  TensorLocations outputs;
};

}  // namespace oipcheck
