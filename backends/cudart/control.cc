// This is the stand-in's side of stand_in.h.
#include <csignal>

#include "backends/cudart/regions.h"
#include "backends/cudart/static_data.h"
#include "backends/cudart/streams.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends::cudart {
namespace {

struct sigaction earlier_handler;

// The process is about to end, so it does no harm that this is not safe in a signal handler. Afterwards the
// instruction faults again, under the earlier handler.
void on_segmentation_fault(int signal, siginfo_t* fault, void* /*context*/) {
  sigaction(signal, &earlier_handler, nullptr);
  // This thread may hold the mutex itself.
  if (std::unique_lock lock(runtime().mutex, std::chrono::seconds(1)); lock.owns_lock()) {
    if (const std::optional<Region> region = find_region(fault->si_addr);
        region && region->view.location.on_gpu()) {
      const std::string text = fmt::format("{} touched {}", Origin("the CPU").describe(), region->title());
      runtime().report(CudaMisuse::kHostAccess, text, Error::kSuccess);
    }
    lock.unlock();
    runtime().deliver_reports();
  }
  // A signal that was sent does not come again by itself.
  if (fault->si_code <= 0) std::raise(signal);
}

class LeakList {
 public:
  // `value` is what the program holds of the resource.
  void add(Resource& resource, std::uintptr_t value, std::string_view what) {
    // Naming a place is slow, and a leak in a loop is one mistake.
    constexpr std::size_t kMaxLeaks = 8;
    if (std::exchange(resource.may_stay, true) || reports.size() == kMaxLeaks) return;
    const void* const caller = resource.origin.caller();
    if (!held_.contains(caller)) held_[caller] = words_held_by_statics(caller);
    if (held_[caller].contains(value)) return;
    reports.push_back({CudaMisuse::kLeak,
                       fmt::format("{} from {} was never given back", what, resource.origin.describe())});
  }

  std::vector<CudaReport> reports;

 private:
  std::map<const void*, std::set<std::uintptr_t>> held_;
};

class Control final : public CudaStandIn {
 public:
  void listen(CudaListener* listener) override {
    const std::scoped_lock lock(runtime().mutex);
    runtime().listener = listener;
  }

  std::vector<std::string> take_reports() override {
    const std::scoped_lock lock(runtime().mutex);
    return std::exchange(runtime().kept_reports, {});
  }

  void watch_host_accesses() override {
    std::call_once(handler_installed_, [] {
      struct sigaction handler{};
      handler.sa_sigaction = on_segmentation_fault;
      handler.sa_flags = SA_SIGINFO;
      sigaction(SIGSEGV, &handler, &earlier_handler);
    });
  }

  void lend(ConstView part, std::string title) override {
    const std::scoped_lock lock(runtime().mutex);
    runtime().loans[part.data] = {part, std::move(title)};
  }

  std::optional<CudaReport> take_back(ConstView part, CudaMisuse misuse, std::string_view event) override {
    const std::scoped_lock lock(runtime().mutex);
    Loan& loan = runtime().loans.at(part.data);
    loan.ending = {misuse, std::string(event)};
    const std::vector<SimulatedQueues::Use> uses = runtime().gpus->queues.uses_of(part);
    for (const SimulatedQueues::Use& use : uses) runtime().gpus->queues.cancel(use.point);
    if (uses.empty() || !uses.front().describe || runtime().sticky_error != Error::kSuccess)
      return std::nullopt;
    return {
        {misuse, fmt::format("{}, in {} memory, {} before queued work on it had finished\nthat work is {}",
                             loan.title, name_of(part.location), event, uses.front().describe())}};
  }

  void forget_loan(ConstView part) override {
    const std::scoped_lock lock(runtime().mutex);
    runtime().loans.erase(part.data);
  }

  void expect_gpu(int gpu) override { this_thread().expected_gpu = gpu; }

  void run_at_once(bool at_once) override {
    const std::scoped_lock lock(runtime().mutex);
    runtime().runs_at_once = at_once;
  }

  void finish_work() override {
    std::unique_lock lock(runtime().mutex);
    for (const Point end : ends_of_streams(std::nullopt)) runtime().wait(end);
    lock.unlock();
    runtime().deliver_reports();
  }

  void set_poison(char poison) override {
    const std::scoped_lock lock(runtime().mutex);
    runtime().poison = poison;
  }

  void allow_leaks(bool allowed) override { this_thread().may_leak = allowed; }

  std::vector<CudaReport> take_leaks() override {
    const std::scoped_lock lock(runtime().mutex);
    LeakList leaks;
    for (auto& [address, allocation] : runtime().allocations) {
      const View view = allocation.view;
      leaks.add(
          allocation, reinterpret_cast<std::uintptr_t>(address),
          fmt::format("a block of {} in {} memory", count_of(view.size, "byte"), name_of(view.location)));
    }
    for (auto& [handle, stream] : runtime().streams)
      leaks.add(stream, static_cast<std::uintptr_t>(handle), "a stream");
    for (auto& [handle, event] : runtime().events)
      leaks.add(event, static_cast<std::uintptr_t>(handle), "an event");
    // After such an error, a program has good reason to give up.
    if (runtime().sticky_error != Error::kSuccess) return {};
    return std::move(leaks.reports);
  }

  void restart() override {
    const std::scoped_lock lock(runtime().mutex);
    for (const Point end : ends_of_streams(std::nullopt)) runtime().gpus->queues.clear(end.queue);
    runtime().sticky_error = Error::kSuccess;
    runtime().peers.clear();
  }

 private:
  std::once_flag handler_installed_;
};

}  // namespace

// oipcheck calls this once, before any other function. In another program, the stand-in has its own
// simulation.
OIP_CUDA_API CudaStandIn* oipcheck_attach_stand_in(Simulation* gpus) {
  static Control& control = *new Control();
  runtime().gpus = gpus;
  return &control;
}

}  // namespace oipcheck::backends::cudart
