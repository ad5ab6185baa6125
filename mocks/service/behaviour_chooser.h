#pragma once

// The chooser says which behaviours show in each call. The service owns it. It is thread-safe.

#include <mutex>
#include <random>

#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

class BehaviourChooser {
 public:
  BehaviourChooser(Behaviours behaviours, std::uint64_t seed)
      : behaviours_(std::move(behaviours)), seed_(seed) {
    restart();
  }

  // Counts the call, and returns the behaviours that show in it.
  std::vector<const Behaviour*> choose(Action action);
  // The same for a stream that has just been opened.
  std::vector<const Behaviour*> choose_for_a_stream();
  void restart();

 private:
  struct Progress {
    std::uint64_t calls = 0;
    std::mt19937_64 random;
  };

  bool strikes(const Trigger& trigger, Progress& progress);

  const Behaviours behaviours_;
  const std::uint64_t seed_;
  std::mutex mutex_;
  std::vector<Progress> progress_;
};

}  // namespace oipcheck::mocks
