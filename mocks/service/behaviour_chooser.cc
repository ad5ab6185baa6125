#include "mocks/service/behaviour_chooser.h"

#include <cmath>

namespace oipcheck::mocks {
namespace {

CallKind kind_of(Action action) {
  if (is_inference(action)) return CallKind::kInference;
  if (is_health(action)) return CallKind::kHealth;
  if (is_extension(action)) return CallKind::kExtension;
  return CallKind::kMetadata;
}

bool is_about(const Behaviour& behaviour, Action action) {
  if (behaviour.about == CallKind::kReadiness) return asks_readiness(action);
  return behaviour.about == kind_of(action);
}

bool is_about_streams(const Behaviour& behaviour) {
  return behaviour.before_stream || behaviour.around_stream;
}

}  // namespace

std::vector<const Behaviour*> BehaviourChooser::choose(Action action) {
  std::vector<const Behaviour*> chosen;
  for (std::size_t i = 0; i < behaviours_.size(); ++i) {
    const Behaviour& behaviour = behaviours_[i];
    if (is_about_streams(behaviour)) continue;
    bool shows = (behaviour.about == CallKind::kExtension) == (kind_of(action) == CallKind::kExtension);
    if (behaviour.trigger) shows = is_about(behaviour, action) && strikes(*behaviour.trigger, progress_[i]);
    if (shows) chosen.push_back(&behaviour);
  }
  return chosen;
}

std::vector<const Behaviour*> BehaviourChooser::choose_for_a_stream() {
  std::vector<const Behaviour*> chosen;
  for (std::size_t i = 0; i < behaviours_.size(); ++i) {
    const Behaviour& behaviour = behaviours_[i];
    if (is_about_streams(behaviour) && (!behaviour.trigger || strikes(*behaviour.trigger, progress_[i])))
      chosen.push_back(&behaviour);
  }
  return chosen;
}

// The standard fixes the engine's output, though not that of its distributions.
bool BehaviourChooser::strikes(const Trigger& trigger, Progress& progress) {
  constexpr int kBits = 53;
  const std::scoped_lock lock(mutex_);
  const double draw = std::ldexp(static_cast<double>(progress.random() >> (64 - kBits)), -kBits);
  ++progress.calls;
  return progress.calls >= trigger.first && progress.calls <= trigger.last && draw < trigger.chance;
}

void BehaviourChooser::restart() {
  const std::scoped_lock lock(mutex_);
  progress_.resize(behaviours_.size());
  std::uint64_t next_seed = seed_;
  for (std::size_t i = 0; i < behaviours_.size(); ++i) {
    if (behaviours_[i].trigger) progress_[i] = {0, std::mt19937_64(next_seed++)};
  }
}

}  // namespace oipcheck::mocks
