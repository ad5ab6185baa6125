#include "harness/cli/serving_process.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

namespace oipcheck::harness {
namespace {

// Each connection and each region of shared memory takes a file descriptor.
void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Without this, each large request's buffers go back to the system, and the next pays to fault them in again.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

sigset_t prepare_to_serve() {
  allow_all_descriptors();
  keep_freed_memory();
  return block_stop_signals();
}

void exit_at_end_of_input() {
  // The thread must not take the signals that stop the server, and the caller still must while it starts.
  sigset_t callers_mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &callers_mask);
  block_stop_signals();
  std::thread([] {
    char ignored = 0;
    while (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &ignored, 1)) > 0) {
    }
    _exit(0);
  }).detach();
  pthread_sigmask(SIG_SETMASK, &callers_mask, nullptr);
}

}  // namespace oipcheck::harness
