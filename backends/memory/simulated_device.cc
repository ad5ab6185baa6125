#include "backends/memory/simulated_device.h"

#include <algorithm>
#include <cstring>

#include "backends/memory/copy_kernel.h"
#include "backends/memory/host_copier.h"
#include "backends/memory/simulation.h"

namespace oipcheck::backends {
namespace {

// It is its own owner, since it may outlive the case in which it was made.
class SimulatedSegment final : public SharedSegment {
 public:
  SimulatedSegment() = default;
  SimulatedSegment(const SimulatedSegment&) = delete;
  SimulatedSegment& operator=(const SimulatedSegment&) = delete;
  ~SimulatedSegment() override { memory_.forget(this); }

  Status create(std::size_t size_bytes) {
    OIP_ASSIGN(view_, memory_.allocate(this, kGpu, size_bytes));
    OIP_ASSIGN(handle_, memory_.export_block(view_.data));
    return {};
  }

  Status open(const std::string& handle, int gpu) {
    handle_ = handle;
    OIP_ASSIGN(view_, memory_.import_block(this, handle));
    if (view_.location.gpu == gpu) return {};
    return invalid_argument("the memory is on GPU {}, not on GPU {}", view_.location.gpu, gpu);
  }

  const std::string& handle() const override { return handle_; }
  std::size_t size_bytes() const override { return view_.size; }

 private:
  char* bytes_at(std::size_t offset) const { return memory_.resolve(view_)->data + offset; }

  Status copy_out(std::size_t offset, View to) const override {
    std::copy_n(bytes_at(offset), to.size, to.data);
    return {};
  }

  Status copy_in(ConstView from, std::size_t offset) const override {
    std::copy_n(from.data, from.size, bytes_at(offset));
    return {};
  }

  SimulatedMemory& memory_ = simulation().memory;
  View view_;
  std::string handle_;
};

class SimulatedDevice final : public Device {
 public:
  SimulatedDevice() = default;
  SimulatedDevice(const SimulatedDevice&) = delete;
  SimulatedDevice& operator=(const SimulatedDevice&) = delete;
  ~SimulatedDevice() override { memory_.forget(this); }

  DeviceKind kind() const override { return DeviceKind::kSimulated; }
  int gpu_count() const override { return kMaxGpus; }

  std::unique_ptr<Stream> create_stream() override { return std::make_unique<LateStream>(*this); }

  void recycle(View block) override {
    cancel_work_on(block, "went back to its pool");
    std::memset(memory_.resolve(block)->data, kFreedPoison, block.size);
  }

  SegmentResult create_segment(std::size_t size_bytes) override {
    auto segment = std::make_unique<SimulatedSegment>();
    OIP_TRY(segment->create(size_bytes));
    return {std::move(segment)};
  }

  std::vector<std::string> audit() override {
    const std::scoped_lock lock(mutex_);
    for (std::string& fault : memory_.audit(this)) faults_.push_back(std::move(fault));
    return std::exchange(faults_, {});
  }

 private:
  class LateStream final : public Stream {
   public:
    explicit LateStream(SimulatedDevice& device) : device_(device), queue_(device.queues_.create()) {}
    ~LateStream() override {
      if (device_.queues_.clear(queue_))
        device_.add_fault("a stream was destroyed with copies that nobody waited for");
    }

    Result<Mark> mark() override { return device_.queues_.end_of(queue_).serial; }
    Status wait() override { return wait_for(*mark()); }
    Status wait_for(Mark mark) override {
      device_.queues_.run_until({queue_, mark});
      return {};
    }

   private:
    Status start(CopyMethod method, std::span<const Copy> copies) override {
      return device_.submit(queue_, method, copies);
    }

    SimulatedDevice& device_;
    SimulatedQueues::QueueId queue_;
  };

  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    OIP_ASSIGN(const View view, memory_.allocate(this, location, size_bytes));
    return Buffer(view, [this, view] {
      cancel_work_on(view, "was freed");
      memory_.free(view.data);
    });
  }

  SegmentResult open_segment_on(const std::string& handle, int gpu) override {
    auto segment = std::make_unique<SimulatedSegment>();
    OIP_TRY(segment->open(handle, gpu));
    return {std::move(segment)};
  }

  void add_fault(std::string text) {
    const std::scoped_lock lock(mutex_);
    faults_.push_back(std::move(text));
  }

  void cancel_work_on(ConstView block, std::string_view event) {
    const std::vector<SimulatedQueues::Use> uses = queues_.uses_of(block);
    for (const SimulatedQueues::Use& use : uses) queues_.cancel(use.point);
    if (!uses.empty())
      add_fault(
          fmt::format("{} memory {} while a queued copy still used it", name_of(block.location), event));
  }

  Status submit(SimulatedQueues::QueueId queue, CopyMethod method, std::span<const Copy> copies) {
    SimulatedQueues::Work work;
    std::vector<Copy> resolved;
    for (const Copy& copy : copies) {
      const Result<Copy> found = memory_.resolve(copy);
      // It is also audited, since a case that expects an error would take this one for it.
      if (!found.ok()) add_fault(found.status().message());
      OIP_ASSIGN(resolved.emplace_back(), found);
      work.reads.push_back(copy.from);
      work.writes.push_back(copy.to);
    }
    // CUDA may read a pageable source when the copy is queued, ahead of all that is before it.
    const ConstView source = copies.front().from;
    if (method == CopyMethod::kDma && source.location == kCpu &&
        std::ranges::any_of(queues_.uses_of(source), &SimulatedQueues::Use::writes))
      add_fault("pageable memory was sent to a GPU before a queued copy had filled it");
    work.run = [this, method, resolved = std::move(resolved)] { run(method, resolved); };
    if (is_queued(method)) {
      queues_.add(queue, std::move(work));
    } else {
      work.run();
    }
    return {};
  }

  void run(CopyMethod method, std::span<const Copy> copies) {
    if (method == CopyMethod::kKernel) {
      run_copy_kernel_on_host(table_of(copies));
    } else if (method == CopyMethod::kThreads) {
      host_copier_.copy(copies);
    } else {
      copy_serially(copies);
    }
  }

  SimulatedMemory& memory_ = simulation().memory;
  SimulatedQueues& queues_ = simulation().queues;
  HostCopier host_copier_;
  std::mutex mutex_;
  std::vector<std::string> faults_;
};

}  // namespace

std::unique_ptr<Device> make_simulated_device() { return std::make_unique<SimulatedDevice>(); }

}  // namespace oipcheck::backends
