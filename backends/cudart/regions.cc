#include "backends/cudart/regions.h"

#include "backends/tensor/text.h"

namespace oipcheck::backends::cudart {
namespace {

const Allocation* allocation_at(const void* address) {
  const auto after = runtime().allocations.upper_bound(address);
  if (after == runtime().allocations.begin() || !contains(std::prev(after)->second.view, address))
    return nullptr;
  return &std::prev(after)->second;
}

}  // namespace

std::string Region::title() const {
  const std::string memory = name_of(view.location) + " memory";
  if (loan != nullptr) return fmt::format("{}, in {}", loan->title, memory);
  if (allocation != nullptr)
    return fmt::format("the block of {} from {}", memory, allocation->origin.describe());
  return "a block of " + memory;
}

std::optional<Region> find_region(const void* address) {
  const Allocation* const own = allocation_at(address);
  const bool is_registered = own != nullptr && own->kind == Allocation::Kind::kRegistered;
  const std::optional<SimulatedMemory::Block> block = runtime().gpus->memory.find(address);
  if (!block && !is_registered) return std::nullopt;
  if (!block) return Region{.view = own->view, .bytes = own->view.data, .allocation = own};
  Region region{block->view, block->bytes, block->is_freed, nullptr, allocation_at(block->view.data)};
  const auto lent = runtime().loans.lower_bound(block->view.data);
  if (lent != runtime().loans.end() && contains(block->view, lent->first)) {
    region.loan = &lent->second;
    region.bytes = region.bytes_at(lent->first);
    region.view = lent->second.part;
  }
  if (is_registered) region.view.location = kPinned;
  return region;
}

Location location_of(const void* address) {
  const std::optional<Region> region = find_region(address);
  return region ? region->view.location : kCpu;
}

char* bytes_at(const void* address) {
  const std::optional<Region> region = find_region(address);
  return region ? region->bytes_at(address) : static_cast<char*>(const_cast<void*>(address));
}

std::optional<CudaReport> check_use(const Region& region, ConstView used, bool writes) {
  const std::string_view verb = writes ? "writes" : "reads";
  if (region.is_freed)
    return {{CudaMisuse::kFreedInUse, fmt::format("{} {} after it was freed", verb, region.title())}};
  if (region.loan != nullptr && region.loan->ending) {
    const auto& [misuse, event] = *region.loan->ending;
    return {{misuse, fmt::format("{} {}, after it {}", verb, region.title(), event)}};
  }
  const std::ptrdiff_t offset = used.data - region.view.data;
  if (contains(region.view, used.data) && used.size <= region.view.size - offset) return std::nullopt;
  return {{CudaMisuse::kBadAccess,
           fmt::format("{} {} at offset {} of the {} of {}", verb, count_of(used.size, "byte"), offset,
                       count_of(region.view.size, "byte"), region.title())}};
}

}  // namespace oipcheck::backends::cudart
