// The functions that our code and Debian's archives take from a glibc newer than 2.28. The portable build
// links these in their place. Where only the machine's own can do the job fully, they call it if it is there.
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <memory>

namespace {

template <typename Function>
Function* from_the_machine(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

std::chrono::nanoseconds duration_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

timespec on_the_real_time_clock(clockid_t clock, const timespec& deadline) {
  timespec now{};
  timespec real_now{};
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &real_now);
  // The seconds stay apart, since a far deadline has too many nanoseconds to count.
  const auto offset = duration_of(real_now) - duration_of(now) + std::chrono::nanoseconds(deadline.tv_nsec);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(offset);
  return {deadline.tv_sec + seconds.count(), (offset - seconds).count()};
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names for them are reserved.
extern "C" {

// With this false, libstdc++ always counts references atomically.
char __libc_single_threaded = 0;  // NOLINT

void arc4random_buf(void* buffer, std::size_t size) noexcept {
  for (auto* next = static_cast<char*>(buffer); size > 0;) {
    const ssize_t count = TEMP_FAILURE_RETRY(getrandom(next, size, 0));
    if (count <= 0) std::abort();
    std::advance(next, count);
    size -= count;
  }
}

std::uint32_t arc4random() noexcept {
  std::uint32_t value = 0;
  arc4random_buf(&value, sizeof value);
  return value;
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  static auto* const kOwn = from_the_machine<decltype(pthread_cond_clockwait)>("pthread_cond_clockwait");
  if (kOwn != nullptr) return kOwn(condition, mutex, clock, deadline);
  const timespec real_deadline = on_the_real_time_clock(clock, *deadline);
  return pthread_cond_timedwait(condition, mutex, &real_deadline);
}

// A signal handler calls this, so it may not look for the machine's own.
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline) noexcept {
  const timespec real_deadline = on_the_real_time_clock(clock, *deadline);
  return pthread_mutex_timedlock(mutex, &real_deadline);
}

int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t* actions, int first) noexcept {
  static auto* const kOwn =
      from_the_machine<int(posix_spawn_file_actions_t*, int)>("posix_spawn_file_actions_addclosefrom_np");
  if (kOwn != nullptr) return kOwn(actions, first);
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
  if (!folder) return errno;
  while (const dirent* entry = readdir(folder.get())) {
    const auto descriptor = static_cast<int>(std::strtol(std::data(entry->d_name), nullptr, 10));
    if (descriptor < first) continue;
    if (const int error = posix_spawn_file_actions_addclose(actions, descriptor); error != 0) return error;
  }
  return 0;
}

const char* sigabbrev_np(int signal) noexcept {
  // These are the numbers of x86-64, from 1 on.
  static constexpr std::array kNames{"HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
                                     "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
                                     "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
                                     "XFSZ", "VTALRM", "PROF", "WINCH", "POLL", "PWR",  "SYS"};
  return signal >= 1 && signal <= std::ssize(kNames) ? kNames.at(signal - 1) : nullptr;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
