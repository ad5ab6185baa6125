#pragma once

#include <string>
#include <vector>

#include "backends/memory/memory.h"
#include "backends/tensor/status.h"

// The stand-in is a CUDA runtime that works on the simulated GPUs. It is a library of its own, so that other
// programs can load it too. This header is how oipcheck watches and steers it.
namespace oipcheck::backends {

enum class CudaMisuse : std::uint8_t {
  kUnfinishedWork,    // A buffer was handed back while queued work still used it.
  kHostAccess,        // The CPU touched GPU memory.
  kBadAccess,         // A kernel or a copy left its block, or was misaligned.
  kFreedInUse,        // Memory, a stream or an event was used after its end.
  kFreedWithoutWait,  // Only the wait that cudaFree may make has kept that from happening.
  kRace,              // Nothing orders two streams' uses of the same bytes.
  kInvalidCall,       // CUDA refuses the call, or forbids it.
  kWrongGpu,
  kLeak,
};

struct CudaReport {
  CudaMisuse misuse = CudaMisuse::kBadAccess;
  std::string text;
};

// The stand-in calls these from any thread, and holds no lock meanwhile.
class CudaListener {
 public:
  virtual ~CudaListener() = default;

  // Returns the number of the cudaError_t with which the call is to fail, or 0.
  virtual int on_call(std::string_view name) = 0;
  virtual void on_misuse(const CudaReport& report) = 0;
  // The program has done something that a GPU can do and the stand-in cannot. The text has the remedy.
  virtual void on_unsupported(const std::string& text) = 0;
  virtual void on_kernel(const std::string& name, bool is_running) = 0;
};

// It is thread-safe. Only finish_work() may call the listener.
class CudaStandIn {
 public:
  virtual ~CudaStandIn() = default;

  // Without a listener, reports go to standard error and are kept for take_reports().
  virtual void listen(CudaListener* listener) = 0;
  virtual std::vector<std::string> take_reports() = 0;
  // From now on, a segmentation fault on GPU memory is reported before it ends the process.
  virtual void watch_host_accesses() = 0;

  // Says that only this part of a block may be used, and what reports are to call it.
  virtual void lend(ConstView part, std::string title) = 0;
  // Ends a loan with an event such as "was sent". Returns a report if queued work uses the part, and cancels
  // that work. A later use is reported in the same way.
  virtual std::optional<CudaReport> take_back(ConstView part, CudaMisuse misuse, std::string_view event) = 0;
  // The block is gone.
  virtual void forget_loan(ConstView part) = 0;

  // The calling thread serves this GPU, so it is not to launch a kernel on another without choosing that.
  virtual void expect_gpu(int gpu) = 0;
  // If true, all work runs as soon as it is queued, which hides a missing wait.
  virtual void run_at_once(bool at_once) = 0;
  virtual void finish_work() = 0;
  // New memory is to be filled with this byte.
  virtual void set_poison(char poison) = 0;

  // While this is true, what the calling thread makes will never count as a leak.
  virtual void allow_leaks(bool allowed) = 0;
  // Returns the memory, streams and events that are alive and have not been returned here before.
  virtual std::vector<CudaReport> take_leaks() = 0;
  // Drops all queued work and a sticky error, as a new process would have neither.
  virtual void restart() = 0;
};

// Loads the stand-in for good. A library that is loaded afterwards gets it in the place of CUDA's own
// runtime.
Result<CudaStandIn*> load_cuda_stand_in();

// From now on, whatever asks for the driver is reported to the stand-in, and gets no GPU. Load the stand-in
// first.
Status hide_cuda_driver();

}  // namespace oipcheck::backends
