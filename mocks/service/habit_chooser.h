#pragma once

#include <mutex>
#include <random>

#include "mocks/service/habit.h"

namespace oipcheck {

// Says which habits show in each call. Thread-safe.
class HabitChooser {
 public:
  HabitChooser(Habits habits, std::uint64_t seed) : habits_(std::move(habits)), seed_(seed) { restart(); }

  // Counts the call.
  std::vector<const Habit*> choose(Action action);
  void restart();

 private:
  struct Progress {
    std::uint64_t calls = 0;
    std::mt19937_64 random;
  };

  bool strikes(const Trigger& trigger, Progress& progress);

  const Habits habits_;
  const std::uint64_t seed_;
  std::mutex mutex_;
  std::vector<Progress> progress_;
};

}  // namespace oipcheck
