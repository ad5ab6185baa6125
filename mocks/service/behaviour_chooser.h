#pragma once

// The chooser says which behaviours show in each call. The service owns it. It is thread-safe.

#include <list>
#include <mutex>
#include <random>

#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

using ChosenBehaviours = std::vector<std::shared_ptr<const Behaviour>>;

// A fault that a test has added while the mock runs.
struct AddedFault {
  std::string id;
  std::string text;
};

class BehaviourChooser {
 public:
  BehaviourChooser(Behaviours behaviours, std::uint64_t seed);

  // Counts the call, and returns the behaviours that show in it.
  ChosenBehaviours choose(Action action);
  // The same for a stream that has just been opened.
  ChosenBehaviours choose_for_a_stream();
  // Drops the added faults, and makes the others count their calls from 1 again.
  void restart();

  // The fault counts its calls from now on. Returns its id, or fails at the limit.
  Result<std::string> add(Behaviour fault, std::string text);
  // With no id, it removes all that were added. Returns whether there was any.
  bool remove(std::optional<std::string_view> id);
  std::vector<AddedFault> added() const;

 private:
  struct Entry {
    std::shared_ptr<const Behaviour> behaviour;
    std::optional<AddedFault> added;
    std::uint64_t calls = 0;
    std::mt19937_64 random;
  };

  static bool strikes(Entry& entry);

  const std::uint64_t seed_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;
  std::uint64_t next_seed_ = 0;
  std::uint64_t added_count_ = 0;
};

}  // namespace oipcheck::mocks
