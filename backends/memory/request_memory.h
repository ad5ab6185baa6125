#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/memory/memory.h"
#include "backends/tensor/status.h"

namespace oipcheck::backends {

template <typename T>
struct ByTensor {
  T otherwise;
  std::map<std::string, T, std::less<>> by_name;

  const T& of(std::string_view name) const {
    const auto found = by_name.find(name);
    return found == by_name.end() ? otherwise : found->second;
  }
};

// One of the buffers that an input arrives in.
struct InputPart {
  Location location;
  std::optional<std::size_t> size_bytes;  // Parts with no size share the rest evenly.
};

using InputParts = std::vector<InputPart>;

// The size of each part of an input, unless the parts cannot add up to it.
Result<std::vector<std::size_t>> part_sizes(const InputParts& parts, std::size_t input_bytes);

// Where one request's inputs arrive, and where its outputs are granted, whatever the model prefers.
struct RequestMemory {
  ByTensor<InputParts> inputs{.otherwise = InputParts(1)};
  ByTensor<Location> outputs;
};

}  // namespace oipcheck::backends
