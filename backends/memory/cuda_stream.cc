#include "backends/memory/cuda_stream.h"

#include <algorithm>
#include <deque>
#include <map>

#include "backends/memory/launch_copy_kernel.h"

namespace oipcheck::backends {
namespace {

struct Destroy {
  CleanupLog* log = nullptr;

  void operator()(cudaStream_t stream) const {
    log->add(check(cudaStreamDestroy(stream), "cudaStreamDestroy"));
  }
  void operator()(cudaEvent_t event) const { log->add(check(cudaEventDestroy(event), "cudaEventDestroy")); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

// A kernel must be launched on a stream of its own GPU, so there is a lane for each GPU in use. Events chain
// the lanes into one queue.
class CudaStream final : public Stream {
 public:
  CudaStream(HostCopier& host_copier, CleanupLog& log) : host_copier_(host_copier), log_(log) {}
  ~CudaStream() override { log_.add(wait()); }

  Result<Mark> mark() override {
    if (current_ != nullptr) {
      OIP_ASSIGN(Owned<cudaEvent_t> event, record_event());
      marks_.push_back({next_mark_, current_, std::move(event)});
    }
    return next_mark_++;
  }

  // Every lane, so that none is left running after an error in another.
  Status wait() override {
    Status first_error;
    for (const auto& [gpu, lane] : lanes_) {
      Status status = check(cudaStreamSynchronize(lane.stream.get()), "cudaStreamSynchronize");
      if (first_error.ok()) first_error = std::move(status);
    }
    forget_up_to(next_mark_);
    return first_error;
  }

  Status wait_for(Mark mark) override {
    const auto found = std::ranges::find(marks_, mark, &RecordedMark::mark);
    if (found == marks_.end()) return {};  // Passed already, or nothing was before it.
    Status status = check(cudaEventSynchronize(found->event.get()), "cudaEventSynchronize");
    if (!status.ok()) log_.add(wait());
    forget_up_to(mark);
    return status;
  }

 private:
  struct Lane {
    int gpu = 0;
    Owned<cudaStream_t> stream;
    std::vector<Owned<cudaEvent_t>> spare_events;
  };

  struct RecordedMark {
    Mark mark;
    Lane* lane;
    Owned<cudaEvent_t> event;
  };

  struct HostWork {
    Mark next_mark;
    std::vector<Copy> copies;
  };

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
    if (current_ == nullptr) OIP_TRY(switch_to(0));
    HostWork& work = host_work_.emplace_back(HostWork{next_mark_, {copies.begin(), copies.end()}});
    const auto run = [](void* data) { copy_serially(static_cast<HostWork*>(data)->copies); };
    return check(cudaLaunchHostFunc(current_->stream.get(), run, &work), "cudaLaunchHostFunc");
  }

  Status switch_to(int gpu) {
    if (current_ != nullptr && current_->gpu == gpu) return {};
    if (!lanes_.contains(gpu)) {
      cudaStream_t stream = nullptr;
      OIP_TRY(on_gpu(gpu, log_, [&] {
        return check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      }));
      lanes_.emplace(gpu, Lane{gpu, {stream, {&log_}}});
    }
    Lane& next = lanes_.at(gpu);
    if (current_ != nullptr) {
      OIP_ASSIGN(Owned<cudaEvent_t> event, record_event());
      OIP_TRY(check(cudaStreamWaitEvent(next.stream.get(), event.get(), 0), "cudaStreamWaitEvent"));
      // The wait is for this recording, so the event is free for another.
      current_->spare_events.push_back(std::move(event));
    }
    current_ = &next;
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
    for (; !marks_.empty() && marks_.front().mark <= mark; marks_.pop_front())
      marks_.front().lane->spare_events.push_back(std::move(marks_.front().event));
    while (!host_work_.empty() && host_work_.front().next_mark <= mark) host_work_.pop_front();
  }

  HostCopier& host_copier_;
  CleanupLog& log_;
  std::map<int, Lane> lanes_;
  Lane* current_ = nullptr;
  Mark next_mark_ = 0;
  std::deque<RecordedMark> marks_;
  std::deque<HostWork> host_work_;
};

}  // namespace

std::unique_ptr<Stream> make_cuda_stream(HostCopier& host_copier, CleanupLog& log) {
  return std::make_unique<CudaStream>(host_copier, log);
}

}  // namespace oipcheck::backends
