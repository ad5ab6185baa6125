#include "backends/memory/simulated_device.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

namespace oipcheck {
namespace {

// Addresses that fault when touched.
Result<Buffer> reserve_addresses(std::size_t size_bytes) {
  void* const address =
      mmap(nullptr, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) return internal_error("cannot reserve {} bytes of addresses", size_bytes);
  return Buffer({static_cast<char*>(address), size_bytes}, [=] { munmap(address, size_bytes); });
}

class SimulatedDevice final : public Device {
 public:
  int gpu_count() const override { return kMaxGpus; }

  Result<std::unique_ptr<Stream>> create_stream() override {
    return std::unique_ptr<Stream>(std::make_unique<LateStream>(*this));
  }

  std::vector<std::string> audit() override {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> faults = std::exchange(faults_, {});
    for (const auto& [address, block] : blocks_) {
      faults.push_back(fmt::format("{} bytes of {} memory were never freed", block.view.size,
                                   name_of(block.view.location)));
    }
    return faults;
  }

 private:
  struct Block {
    View view;         // What the owner sees.
    Buffer storage;    // Where the bytes are.
    Buffer addresses;  // For a GPU block: what `view` points to.
  };

  struct QueuedCopy {
    const Stream* stream;
    const char* from;  // Both in storage.
    char* to;
    std::size_t size;
  };

  class LateStream final : public Stream {
   public:
    explicit LateStream(SimulatedDevice& device) : device_(device) {}
    ~LateStream() override { device_.abandon(this); }
    Status wait() override {
      device_.run_queue(this);
      return {};
    }

   private:
    Status start_copy(ConstView from, View to) override { return device_.submit(this, from, to); }
    SimulatedDevice& device_;
  };

  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    Block block;
    OIP_ASSIGN(block.storage, allocate_cpu(size_bytes));
    std::memset(block.storage.view().data, kFreshPoison, size_bytes);
    if (location.on_gpu()) {
      OIP_ASSIGN(block.addresses, reserve_addresses(size_bytes));
    }
    const View view{(location.on_gpu() ? block.addresses : block.storage).view().data, size_bytes, location};
    block.view = view;
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(view.data, std::move(block));
    return Buffer(view, [this, address = view.data] { free(address); });
  }

  void free(const char* address) {
    const std::scoped_lock lock(mutex_);
    const auto entry = blocks_.extract(address);
    const View storage = entry.mapped().storage.view();
    const auto inside = [&](const char* byte) {
      return std::less_equal<>()(storage.data, byte) && std::less<>()(byte, storage.end());
    };
    if (std::erase_if(queue_, [&](const QueuedCopy& copy) { return inside(copy.from) || inside(copy.to); }) >
        0) {
      faults_.push_back(fmt::format("{} memory was freed while a queued copy still used it",
                                    name_of(entry.mapped().view.location)));
    }
    std::memset(storage.data, kFreedPoison, storage.size);
  }

  // Where a view's bytes really are. Pageable memory need not come from this device.
  template <typename Byte>
  Result<Byte*> resolve(BasicView<Byte> view) const {
    const auto after = blocks_.upper_bound(view.data);
    if (after != blocks_.begin() && std::less<>()(view.data, std::prev(after)->second.view.end())) {
      const Block& block = std::prev(after)->second;
      const auto offset = static_cast<std::size_t>(view.data - block.view.data);
      if (block.view.location == view.location && view.size <= block.view.size - offset)
        return block.storage.view().data + offset;
    } else if (view.location == kCpu) {
      return view.data;
    }
    return internal_error("{} bytes said to be in {} memory are not within a live block there", view.size,
                          name_of(view.location));
  }

  Status submit(const Stream* stream, ConstView from, View to) {
    const std::scoped_lock lock(mutex_);
    OIP_ASSIGN(const char* const source, resolve(from));
    OIP_ASSIGN(char* const target, resolve(to));
    if (is_queued(from.location, to.location)) {
      queue_.push_back({stream, source, target, from.size});
    } else {
      std::memcpy(target, source, from.size);
    }
    return {};
  }

  void run_queue(const Stream* stream) {
    const std::scoped_lock lock(mutex_);
    for (const QueuedCopy& copy : queue_) {
      if (copy.stream == stream) std::memcpy(copy.to, copy.from, copy.size);
    }
    drop_queue(stream);
  }

  void abandon(const Stream* stream) {
    const std::scoped_lock lock(mutex_);
    if (drop_queue(stream) > 0)
      faults_.emplace_back("a stream was destroyed with copies that nobody waited for");
  }

  std::size_t drop_queue(const Stream* stream) {
    return std::erase_if(queue_, [=](const QueuedCopy& copy) { return copy.stream == stream; });
  }

  std::mutex mutex_;
  std::map<const char*, Block> blocks_;
  std::vector<QueuedCopy> queue_;
  std::vector<std::string> faults_;
};

}  // namespace

std::unique_ptr<Device> make_simulated_device() { return std::make_unique<SimulatedDevice>(); }

}  // namespace oipcheck
