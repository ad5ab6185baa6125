#include "mocks/service/habit_chooser.h"

#include <cmath>

namespace oipcheck {
namespace {

CallKind kind_of(Action action) {
  if (is_inference(action)) return CallKind::kInference;
  if (is_health(action)) return CallKind::kHealth;
  return is_extension(action) ? CallKind::kExtension : CallKind::kMetadata;
}

bool is_about(const Habit& habit, Action action) {
  if (habit.about == CallKind::kReadiness) return asks_readiness(action);
  return habit.about == kind_of(action);
}

}  // namespace

std::vector<const Habit*> HabitChooser::choose(Action action) {
  std::vector<const Habit*> chosen;
  for (std::size_t i = 0; i < habits_.size(); ++i) {
    const Habit& habit = habits_[i];
    const bool shows =
        habit.trigger ? is_about(habit, action) && strikes(*habit.trigger, progress_[i])
                      : (habit.about == CallKind::kExtension) == (kind_of(action) == CallKind::kExtension);
    if (shows) chosen.push_back(&habit);
  }
  return chosen;
}

// The standard fixes the engine's output, though not that of its distributions.
bool HabitChooser::strikes(const Trigger& trigger, Progress& progress) {
  constexpr int kBits = 53;
  const std::scoped_lock lock(mutex_);
  const double draw = std::ldexp(static_cast<double>(progress.random() >> (64 - kBits)), -kBits);
  ++progress.calls;
  return progress.calls >= trigger.first && progress.calls <= trigger.last && draw < trigger.chance;
}

void HabitChooser::restart() {
  const std::scoped_lock lock(mutex_);
  progress_.resize(habits_.size());
  std::uint64_t next_seed = seed_;
  for (std::size_t i = 0; i < habits_.size(); ++i) {
    if (habits_[i].trigger) progress_[i] = {0, std::mt19937_64(next_seed++)};
  }
}

}  // namespace oipcheck
