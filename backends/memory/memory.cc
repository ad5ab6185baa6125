#include "backends/memory/memory.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends {

std::string name_of(Location location) {
  if (!location.on_gpu()) return location.type == MemoryType::kCpu ? "cpu" : "pinned";
  return location.gpu == 0 ? "gpu" : fmt::format("gpu:{}", location.gpu);
}

std::optional<Location> parse_location(std::string_view name) {
  for (const Location location : {kCpu, kPinned, kGpu}) {
    if (name == name_of(location)) return location;
  }
  constexpr std::string_view kPrefix = "gpu:";
  const auto gpu = name.starts_with(kPrefix) ? parse_number<int>(name.substr(kPrefix.size())) : std::nullopt;
  if (!gpu || *gpu < 0 || *gpu >= kMaxGpus) return std::nullopt;
  return Location{MemoryType::kGpu, *gpu};
}

}  // namespace oipcheck::backends
