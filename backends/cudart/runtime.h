#pragma once

#include <algorithm>
#include <chrono>
#include <set>

#include "backends/cudart/cuda_types.h"
#include "backends/cudart/origin.h"
#include "backends/cudart/stand_in.h"
#include "backends/memory/simulation.h"

// The Runtime is all that the stand-in knows. Hold its mutex for every member, except where one says
// otherwise.
namespace oipcheck::backends::cudart {

using Point = SimulatedQueues::Point;
using Work = SimulatedQueues::Work;

// CUDA keeps these for each thread.
struct ThreadState {
  std::string_view call;
  int gpu = 0;
  bool has_chosen_gpu = false;
  int expected_gpu = 0;
  Error last_error = Error::kSuccess;
  bool may_leak = false;
  bool is_in_host_function = false;
  bool defaults_to_own_stream = false;  // The call at hand was compiled with --default-stream per-thread.
  std::array<StreamHandle, kMaxGpus> own_streams{};
};

ThreadState& this_thread();

// Something that the program has made, and is to give back.
struct Resource {
  Origin origin;
  bool may_stay =
      this_thread().may_leak;  // It is not the program's to free, or it has been reported already.
};

struct Allocation : Resource {
  enum class Kind : std::uint8_t {
    kDevice,
    kPinned,
    kManaged,
    kStreamOrdered,
    kImported,
    kRegistered,
    kVariable,
    kBeingFreed
  };

  Kind kind = Kind::kDevice;
  View view;
};

struct Stream : Resource {
  int gpu = 0;
  SimulatedQueues::QueueId queue = 0;
  unsigned flags = 0;
  int priority = 0;
  bool is_legacy = false;
  bool is_destroyed = false;  // Its work may not have run yet.
  bool was_polled = false;
  Point last_kernel;
};

struct Event : Resource {
  using Time = std::chrono::steady_clock::time_point;

  int gpu = 0;
  unsigned flags = 0;
  Point point;
  std::shared_ptr<Time> time;  // It is null until the event is recorded.
  bool was_polled = false;
};

struct Loan {
  ConstView part;
  std::string title;
  std::optional<CudaReport> ending;  // Its text is an event, such as "was sent".
};

class Runtime {
 public:
  std::timed_mutex mutex;
  Simulation* gpus = &simulation();
  CudaListener* listener = nullptr;
  bool runs_at_once = false;
  char poison = kFreshPoison;
  // As on a GPU, a kernel's fault fails every later call. A kernel that cannot be simulated does the same.
  Error sticky_error = Error::kSuccess;

  std::map<const void*, Allocation> allocations;
  std::map<const void*, Loan> loans;
  std::map<StreamHandle, Stream> streams;
  std::map<EventHandle, Event> events;
  std::set<std::pair<int, int>> peers;   // A kernel on the first GPU may use the memory of the second.
  std::array<Point, kMaxGpus> barriers;  // All new work of a GPU comes after this, which is a cudaMemcpyPeer.
  std::vector<std::string> kept_reports;

  std::uintptr_t new_handle() { return last_handle_ += alignof(std::max_align_t); }

  // These two return the error for the call at hand. The listener is told when that call ends.
  Error report(CudaMisuse misuse, std::string text, Error error);
  Error refuse(std::string_view cause, std::string_view remedy = kNeedsAGpu);
  // Call it without the mutex.
  void deliver_reports();

  // Runs the work before a point. The mutex is not held meanwhile, so streams and events may come and go.
  void wait(Point point);

  static constexpr std::string_view kNeedsAGpu = "run it on a GPU, with --device cuda";

 private:
  std::vector<CudaReport> reports_;
  std::vector<std::string> refusals_;
  std::uintptr_t last_handle_ = std::uintptr_t{0xc0da} << 48;
};

Runtime& runtime();

inline Origin here() { return Origin(this_thread().call); }

// Makes one call of the API: tells the listener, runs the body under the mutex, and keeps its error for
// cudaGetLastError. The body does not run if the call is to fail.
Error api_call(std::string_view name, const std::function<Error()>& body);

// This is for calls that give something up. Their body runs even if they are to fail, and is told so.
Error api_call_regardless(std::string_view name, const std::function<Error(bool fails)>& body);

// Stores a result, unless the program has given no place for it.
template <typename T>
Error give(T* place, std::type_identity_t<T> value) {
  if (place == nullptr) return Error::kInvalidValue;
  *place = std::move(value);
  return Error::kSuccess;
}

inline bool is_a_gpu(int number) { return number >= 0 && number < kMaxGpus; }

}  // namespace oipcheck::backends::cudart
