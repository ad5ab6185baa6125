#pragma once

// A region is a piece of shared memory that a client has registered. The service owns the regions, and moves
// tensors in and out of them.

#include <mutex>

#include "backends/memory/device.h"
#include "backends/tensor/messages.h"

namespace oipcheck::mocks {

enum class RegionKind : std::uint8_t { kSystem, kCuda };

struct Region {
  std::string name;
  RegionKind kind = RegionKind::kSystem;
  std::string handle;  // See SharedSegment.
  std::int64_t gpu = 0;
  std::size_t offset = 0;
  std::size_t size_bytes = 0;
  std::shared_ptr<const backends::SharedSegment> segment;
  std::weak_ptr<void> lease;     // Every request that uses the region holds this.
  bool is_unregistered = false;  // As in Triton, it then stays until no request uses it.
};

// A window is where one tensor's bytes are, or are to go.
struct Window {
  std::string name;  // This is the tensor's name.
  std::shared_ptr<const backends::SharedSegment> segment;
  std::size_t offset = 0;
  std::size_t size_bytes = 0;
};

// What one request has of the regions.
struct Binding {
  std::vector<Window> outputs;
  std::vector<std::shared_ptr<void>> leases;
};

struct RegionAccess {
  bool system = false;
  backends::Device* cuda = nullptr;  // If it is set, CUDA regions are opened on this device.
};

// Both kinds of region share one set of names. This class is thread-safe.
class Regions {
 public:
  explicit Regions(RegionAccess access) : access_(access) {}

  bool allows(RegionKind kind) const {
    return kind == RegionKind::kSystem ? access_.system : access_.cuda != nullptr;
  }

  // Opens the region's segment.
  Status add(Region region);
  // An empty name stands for every region of that kind.
  Status remove(RegionKind kind, const std::string& name);
  Result<std::vector<Region>> list(RegionKind kind, const std::string& name);

  // Reads the inputs that are in shared memory, and returns where outputs are to go.
  Result<Binding> bind(InferRequest& request, std::size_t max_bytes);

 private:
  Status check_allowed(RegionKind kind) const;
  Result<std::optional<Window>> window_of(const std::string& tensor, const Parameters& parameters,
                                          Binding& binding);
  Status read_input(Tensor& input, std::size_t& bytes_left, Binding& binding);
  // The caller holds the lock.
  void drop_the_unregistered();

  const RegionAccess access_;
  std::mutex mutex_;
  std::map<std::string, Region> regions_;
};

// Moves those outputs' bytes to their windows. If one does not fit, none is written.
Status write_outputs(std::span<const Window> windows, InferResponse& response);

}  // namespace oipcheck::mocks
