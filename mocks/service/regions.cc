#include "mocks/service/regions.h"

#include "backends/tensor/extensions.h"

namespace oipcheck::mocks {
namespace {

// Each region holds a file descriptor.
constexpr std::size_t kMaxRegions = 1024;

Status unknown_region(std::string_view name) {
  return not_found("no shared memory region is named {}", cite(name));
}

}  // namespace

Status Regions::check_allowed(RegionKind kind) const {
  if (allows(kind)) return {};
  return unimplemented("shared memory is switched off; see --shared-memory");
}

Status Regions::add(Region region) {
  OIP_TRY(check_allowed(region.kind));
  if (region.name.empty() || region.handle.empty())
    return invalid_argument("a region needs a name and a {}",
                            region.kind == RegionKind::kSystem ? "key" : "raw_handle");
  const std::scoped_lock lock(mutex_);
  drop_the_unregistered();
  if (regions_.contains(region.name))
    return invalid_argument("shared memory region {} is already registered", cite(region.name))
        .because(Cause::kAlreadyExists);
  if (regions_.size() == kMaxRegions)
    return unavailable("the server already has the limit of {} regions", kMaxRegions);
  backends::SegmentResult segment = region.kind == RegionKind::kSystem
                                        ? backends::open_system_segment(region.handle)
                                        : access_.cuda->open_segment(region.handle, region.gpu);
  OIP_TRY(segment.status().because(Cause::kRegionUnusable));
  OIP_TRY((*segment)->check_range(region.offset, region.size_bytes));
  region.segment = *std::move(segment);
  regions_.emplace(region.name, region);
  return {};
}

Status Regions::remove(RegionKind kind, const std::string& name) {
  // Clients clear both kinds as a matter of course, whichever they use.
  OIP_TRY(check_allowed(RegionKind::kSystem));
  const std::scoped_lock lock(mutex_);
  for (auto& [key, region] : regions_) {
    if (region.kind == kind && (name.empty() || key == name)) region.is_unregistered = true;
  }
  drop_the_unregistered();
  return {};
}

void Regions::drop_the_unregistered() {
  std::erase_if(regions_, [](const auto& entry) {
    return entry.second.is_unregistered && entry.second.lease.expired();
  });
}

Result<std::vector<Region>> Regions::list(RegionKind kind, const std::string& name) {
  const std::scoped_lock lock(mutex_);
  drop_the_unregistered();
  std::vector<Region> found;
  for (const auto& [key, region] : regions_) {
    if (region.kind == kind && (name.empty() || key == name)) found.push_back(region);
  }
  if (found.empty() && !name.empty()) return unknown_region(name);
  return found;
}

Result<std::optional<Window>> Regions::window_of(const std::string& tensor, const Parameters& parameters,
                                                 Binding& binding) {
  const auto named = parameters.find(kRegionName);
  if (named == parameters.end() && !parameters.contains(kRegionBytes) && !parameters.contains(kRegionOffset))
    return std::optional<Window>();
  if (named == parameters.end() || !std::holds_alternative<std::string>(named->second) ||
      !parameters.contains(kRegionBytes))
    return invalid_argument("shared memory needs a string {} and a {}", kRegionName, kRegionBytes);
  OIP_ASSIGN(const std::uint64_t offset, count_parameter(parameters, kRegionOffset));
  OIP_ASSIGN(const std::uint64_t size, count_parameter(parameters, kRegionBytes));

  const auto& name = std::get<std::string>(named->second);
  const std::scoped_lock lock(mutex_);
  const auto found = regions_.find(name);
  if (found == regions_.end()) return unknown_region(name);
  Region& region = found->second;
  std::shared_ptr<void> lease = region.lease.lock();
  if (!lease && region.is_unregistered) return unknown_region(name);
  if (!lease) region.lease = lease = std::make_shared<bool>();
  binding.leases.push_back(std::move(lease));
  if (offset > region.size_bytes || size > region.size_bytes - offset)
    return invalid_argument("{} from offset {} reach past region {}, which has {}", count_of(size, "byte"),
                            offset, cite(name), region.size_bytes);
  return std::optional(Window{tensor, region.segment, region.offset + offset, size});
}

Status Regions::read_input(Tensor& input, std::size_t& bytes_left, Binding& binding) {
  OIP_ASSIGN(const std::optional<Window> window, window_of(input.name, input.parameters, binding));
  if (!window) return {};
  if (!input.bytes.empty()) return invalid_argument("has both data and {}", kRegionName);
  if (window->size_bytes > bytes_left)
    return invalid_argument("the inputs in shared memory are larger than the limit on a request");
  bytes_left -= window->size_bytes;
  OIP_ASSIGN(input.bytes, window->segment->read(window->offset, window->size_bytes));
  return {};
}

Result<Binding> Regions::bind(InferRequest& request, std::size_t max_bytes) {
  Binding binding;
  for (Tensor& input : request.inputs) {
    if (const Status status = read_input(input, max_bytes, binding); !status.ok())
      return status.within("input " + cite(input.name));
  }
  for (const RequestedOutput& output : request.outputs) {
    const auto window = window_of(output.name, output.parameters, binding);
    if (!window.ok()) return window.status().within("output " + cite(output.name));
    if (!*window) continue;
    if (output.parameters.contains(kClassCount))
      return invalid_argument("output {} cannot have both shared memory and classification",
                              cite(output.name));
    binding.outputs.push_back(**window);
  }
  return binding;
}

Status write_outputs(std::span<const Window> windows, InferResponse& response) {
  for (const Tensor& output : response.outputs) {
    if (const Window* window = find_named(windows, output.name);
        window != nullptr && output.bytes.size() > window->size_bytes) {
      return invalid_argument("output {} has {}, but its {} is {}", cite(output.name),
                              count_of(output.bytes.size(), "byte"), kRegionBytes, window->size_bytes)
          .because(Cause::kRegionUnusable);
    }
  }
  for (Tensor& output : response.outputs) {
    const Window* window = find_named(windows, output.name);
    if (window == nullptr) continue;
    OIP_TRY(window->segment->write(window->offset, std::exchange(output.bytes, {}))
                .within("output " + cite(output.name)));
    mark_as_shared(output);
  }
  return {};
}

}  // namespace oipcheck::mocks
