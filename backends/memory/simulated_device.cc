#include "backends/memory/simulated_device.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <mutex>

#include "backends/memory/copy_kernel.h"
#include "backends/memory/host_copier.h"
#include "backends/memory/simulated_memory.h"

namespace oipcheck::backends {
namespace {

bool overlap(ConstView first, ConstView second) {
  return std::less<>()(first.data, second.end()) && std::less<>()(second.data, first.end());
}

class SimulatedDevice final : public Device {
 public:
  int gpu_count() const override { return kMaxGpus; }

  std::unique_ptr<Stream> create_stream() override { return std::make_unique<LateStream>(*this); }

  void recycle(View block) override {
    const std::scoped_lock lock(mutex_);
    const View storage = *memory_.resolve(block);
    cancel_copies_on(storage, "went back to its pool");
    std::memset(storage.data, kFreedPoison, storage.size);
  }

  std::vector<std::string> audit() override {
    const std::scoped_lock lock(mutex_);
    for (std::string& fault : memory_.audit()) faults_.push_back(std::move(fault));
    return std::exchange(faults_, {});
  }

 private:
  struct Call {
    const Stream* stream;
    Mark next_mark;
    CopyMethod method;
    std::vector<Copy> copies;  // Resolved.
  };

  class LateStream final : public Stream {
   public:
    explicit LateStream(SimulatedDevice& device) : device_(device) {}
    ~LateStream() override { device_.abandon(this); }

    Result<Mark> mark() override { return next_mark_++; }
    Status wait() override { return wait_for(next_mark_); }
    Status wait_for(Mark mark) override {
      device_.run_queue(this, mark);
      return {};
    }

   private:
    Status start(CopyMethod method, std::span<const Copy> copies) override {
      return device_.submit({this, next_mark_, method, {copies.begin(), copies.end()}});
    }

    SimulatedDevice& device_;
    Mark next_mark_ = 0;
  };

  Result<Buffer> allocate_block(Location location, std::size_t size_bytes) override {
    const std::scoped_lock lock(mutex_);
    OIP_ASSIGN(const View view, memory_.allocate(location, size_bytes));
    return Buffer(view, [this, view] {
      const std::scoped_lock freeing(mutex_);
      cancel_copies_on(*memory_.resolve(view), "was freed");
      memory_.free(view.data);
    });
  }

  void cancel_copies_on(ConstView storage, std::string_view event) {
    const auto uses_it = [&](const Copy& copy) {
      return overlap(copy.from, storage) || overlap(copy.to, storage);
    };
    std::size_t cancelled = 0;
    for (Call& call : queue_) cancelled += std::erase_if(call.copies, uses_it);
    if (cancelled > 0)
      faults_.push_back(
          fmt::format("{} memory {} while a queued copy still used it", name_of(storage.location), event));
  }

  Status submit(Call call) {
    const std::scoped_lock lock(mutex_);
    for (Copy& copy : call.copies) {
      const Result<Copy> resolved = memory_.resolve(copy);
      // Also audited, since a case that expects an error would take this one for it.
      if (!resolved.ok()) faults_.push_back(resolved.status().message());
      OIP_ASSIGN(copy, resolved);
    }
    // CUDA may read a pageable source when the copy is queued, ahead of all that is before it.
    const ConstView source = call.copies.front().from;
    if (call.method == CopyMethod::kDma && source.location == kCpu && will_be_written(source))
      faults_.emplace_back("pageable memory was sent to a GPU before a queued copy had filled it");
    if (is_queued(call.method)) {
      queue_.push_back(std::move(call));
    } else {
      run(call);
    }
    return {};
  }

  bool will_be_written(ConstView storage) const {
    return std::ranges::any_of(queue_, [&](const Call& call) {
      return std::ranges::any_of(call.copies, [&](const Copy& copy) { return overlap(copy.to, storage); });
    });
  }

  void run(const Call& call) {
    if (call.method == CopyMethod::kKernel) {
      run_copy_kernel_on_host(table_of(call.copies));
    } else if (call.method == CopyMethod::kThreads) {
      host_copier_.copy(call.copies);
    } else {
      copy_serially(call.copies);
    }
  }

  void run_queue(const Stream* stream, Mark mark) {
    const std::scoped_lock lock(mutex_);
    const auto due = [&](const Call& call) { return call.stream == stream && call.next_mark <= mark; };
    for (const Call& call : queue_) {
      if (due(call)) run(call);
    }
    queue_.remove_if(due);
  }

  void abandon(const Stream* stream) {
    const std::scoped_lock lock(mutex_);
    if (queue_.remove_if([&](const Call& call) { return call.stream == stream; }) > 0)
      faults_.emplace_back("a stream was destroyed with copies that nobody waited for");
  }

  std::mutex mutex_;
  SimulatedMemory memory_;
  std::list<Call> queue_;
  std::vector<std::string> faults_;
  HostCopier host_copier_;
};

}  // namespace

std::unique_ptr<Device> make_simulated_device() { return std::make_unique<SimulatedDevice>(); }

}  // namespace oipcheck::backends
