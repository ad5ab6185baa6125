#include "backends/memory/cuda_stream.h"

#include <algorithm>
#include <deque>
#include <map>

#include "backends/memory/launch_copy_kernel.h"

namespace oipcheck::backends {
namespace {

// A kernel must be launched on a stream of its own GPU, so there is a lane for each GPU in use. Events chain
// the lanes into one queue.
class CudaStream final : public Stream {
 public:
  CudaStream(LanePool& pool, HostCopier& host_copier, CleanupLog& log)
      : pool_(pool), host_copier_(host_copier), log_(log) {}
  ~CudaStream() override {
    log_.add(wait());
    for (auto& [gpu, lane] : lanes_) pool_.give_back(std::move(lane));
  }

  Result<Mark> mark() override {
    if (unfinished_) {
      OIP_ASSIGN(Owned<cudaEvent_t> event, record_event());
      marks_.push_back({next_mark_, current_, std::move(event)});
    }
    return next_mark_++;
  }

  // The current lane comes after all others.
  Status wait() override {
    Status status = unfinished_ ? synchronize(*current_) : Status();
    if (!status.ok()) drain(current_);
    forget_up_to(next_mark_);
    return status;
  }

  Status wait_for(Mark mark) override {
    const auto found = std::ranges::find(marks_, mark, &RecordedMark::mark);
    if (found == marks_.end()) return {};  // Passed already, or nothing was before it.
    Status status = check(cudaEventSynchronize(found->event.get()), "cudaEventSynchronize");
    if (!status.ok()) drain(nullptr);
    forget_up_to(status.ok() ? mark : next_mark_);
    return status;
  }

 private:
  struct RecordedMark {
    Mark mark;
    Lane* lane;
    Owned<cudaEvent_t> event;
  };

  struct HostWork {
    Mark next_mark;
    std::vector<Copy> copies;
  };

  static Status synchronize(const Lane& lane) {
    return check(cudaStreamSynchronize(lane.stream.get()), "cudaStreamSynchronize");
  }

  // Waits for every lane but one, so that none is left running after an error.
  void drain(const Lane* failed) {
    for (const auto& [gpu, lane] : lanes_) {
      if (&lane != failed) log_.add(synchronize(lane));
    }
  }

  Status start(CopyMethod method, std::span<const Copy> copies) override {
    if (method == CopyMethod::kMemcpy) copy_serially(copies);
    if (method == CopyMethod::kThreads) host_copier_.copy(copies);
    if (!is_queued(method)) return {};

    const auto& [from, to] = copies.front();
    if (method == CopyMethod::kHostFunction) return queue_host_function(copies);
    OIP_TRY(switch_to((from.location.on_gpu() ? from.location : to.location).gpu));
    if (method == CopyMethod::kKernel) {
      return on_gpu(current_->gpu, log_, [&] {
        return check(launch_copy_kernel(table_of(copies), current_->stream.get()), "cudaLaunchKernel");
      });
    }
    // With unified addressing the runtime infers the direction, between two GPUs as well.
    return check(cudaMemcpyAsync(to.data, from.data, from.size, cudaMemcpyDefault, current_->stream.get()),
                 "cudaMemcpyAsync");
  }

  Status queue_host_function(std::span<const Copy> copies) {
    OIP_TRY(switch_to(current_ == nullptr ? 0 : current_->gpu));
    HostWork& work = host_work_.emplace_back(HostWork{next_mark_, {copies.begin(), copies.end()}});
    const auto run = [](void* data) { copy_serially(static_cast<HostWork*>(data)->copies); };
    return check(cudaLaunchHostFunc(current_->stream.get(), run, &work), "cudaLaunchHostFunc");
  }

  // Makes a GPU's lane the one on which work is about to be queued.
  Status switch_to(int gpu) {
    if (!lanes_.contains(gpu)) {
      OIP_ASSIGN(Lane lane, pool_.acquire(gpu));
      lanes_.emplace(gpu, std::move(lane));
    }
    Lane& next = lanes_.at(gpu);
    if (unfinished_ && current_ != &next) {
      OIP_ASSIGN(Owned<cudaEvent_t> event, record_event());
      OIP_TRY(check(cudaStreamWaitEvent(next.stream.get(), event.get(), 0), "cudaStreamWaitEvent"));
      // The wait is for this recording, so the event is free for another.
      current_->spare_events.push_back(std::move(event));
    }
    current_ = &next;
    unfinished_ = next_mark_;
    return {};
  }

  Result<Owned<cudaEvent_t>> record_event() {
    Owned<cudaEvent_t> event;
    if (current_->spare_events.empty()) {
      cudaEvent_t created = nullptr;
      OIP_TRY(on_gpu(current_->gpu, log_, [&] {
        return check(cudaEventCreateWithFlags(&created, cudaEventDisableTiming), "cudaEventCreateWithFlags");
      }));
      event = {created, {&log_}};
    } else {
      event = std::move(current_->spare_events.back());
      current_->spare_events.pop_back();
    }
    OIP_TRY(check(cudaEventRecord(event.get(), current_->stream.get()), "cudaEventRecord"));
    return event;
  }

  void forget_up_to(Mark mark) {
    if (unfinished_ <= mark) unfinished_.reset();
    for (; !marks_.empty() && marks_.front().mark <= mark; marks_.pop_front())
      marks_.front().lane->spare_events.push_back(std::move(marks_.front().event));
    while (!host_work_.empty() && host_work_.front().next_mark <= mark) host_work_.pop_front();
  }

  LanePool& pool_;
  HostCopier& host_copier_;
  CleanupLog& log_;
  std::map<int, Lane> lanes_;
  Lane* current_ = nullptr;
  Mark next_mark_ = 0;
  std::optional<Mark> unfinished_;  // If any work may be unfinished, this is the first mark behind all of it.
  std::deque<RecordedMark> marks_;
  std::deque<HostWork> host_work_;
};

}  // namespace

std::unique_ptr<Stream> make_cuda_stream(LanePool& pool, HostCopier& host_copier, CleanupLog& log) {
  return std::make_unique<CudaStream>(pool, host_copier, log);
}

}  // namespace oipcheck::backends
