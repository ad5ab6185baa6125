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

BehaviourChooser::BehaviourChooser(Behaviours behaviours, std::uint64_t seed) : seed_(seed) {
  for (Behaviour& behaviour : behaviours)
    entries_.push_back({std::make_shared<const Behaviour>(std::move(behaviour))});
  restart();
}

ChosenBehaviours BehaviourChooser::choose(Action action) {
  const std::scoped_lock lock(mutex_);
  ChosenBehaviours chosen;
  for (Entry& entry : entries_) {
    const Behaviour& behaviour = *entry.behaviour;
    if (is_about_streams(behaviour)) continue;
    bool shows = (behaviour.about == CallKind::kExtension) == (kind_of(action) == CallKind::kExtension);
    if (behaviour.trigger) shows = is_about(behaviour, action) && strikes(entry);
    if (shows) chosen.push_back(entry.behaviour);
  }
  return chosen;
}

ChosenBehaviours BehaviourChooser::choose_for_a_stream() {
  const std::scoped_lock lock(mutex_);
  ChosenBehaviours chosen;
  for (Entry& entry : entries_) {
    if (is_about_streams(*entry.behaviour) && (!entry.behaviour->trigger || strikes(entry)))
      chosen.push_back(entry.behaviour);
  }
  return chosen;
}

// The standard fixes the engine's output, though not that of its distributions.
bool BehaviourChooser::strikes(Entry& entry) {
  constexpr int kBits = 53;
  const Trigger& trigger = *entry.behaviour->trigger;
  const double draw = std::ldexp(static_cast<double>(entry.random() >> (64 - kBits)), -kBits);
  ++entry.calls;
  return entry.calls >= trigger.first && entry.calls <= trigger.last && draw < trigger.chance;
}

void BehaviourChooser::restart() {
  remove(std::nullopt);
  const std::scoped_lock lock(mutex_);
  next_seed_ = seed_;
  for (Entry& entry : entries_) {
    entry.calls = 0;
    if (entry.behaviour->trigger) entry.random.seed(next_seed_++);
  }
}

Result<std::string> BehaviourChooser::add(Behaviour fault, std::string text) {
  constexpr std::size_t kMaxBehaviours = 1000;
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMaxBehaviours)
    return invalid_argument("the mock already has the limit of {} faults", kMaxBehaviours);
  Entry& entry = entries_.emplace_back(Entry{std::make_shared<const Behaviour>(std::move(fault)),
                                             AddedFault{std::to_string(++added_count_), std::move(text)}});
  if (entry.behaviour->trigger) entry.random.seed(next_seed_++);
  return entry.added->id;
}

bool BehaviourChooser::remove(std::optional<std::string_view> id) {
  const std::scoped_lock lock(mutex_);
  return entries_.remove_if(
             [&](const Entry& entry) { return entry.added && (!id || entry.added->id == *id); }) > 0;
}

std::vector<AddedFault> BehaviourChooser::added() const {
  const std::scoped_lock lock(mutex_);
  std::vector<AddedFault> faults;
  for (const Entry& entry : entries_) {
    if (entry.added) faults.push_back(*entry.added);
  }
  return faults;
}

}  // namespace oipcheck::mocks
