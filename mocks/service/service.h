#pragma once

#include "mocks/engine/engine_slot.h"
#include "mocks/service/habit.h"

namespace oipcheck {

// What the REST and gRPC servers serve. It must outlive them, and the slot must outlive it.
struct Service {
  const EngineSlot& engine;
  Habits habits;

  // Does not wait for the model.
  void infer(InferRequest request, Wire wire, InferCallback done) const;

  template <typename Hook, typename... Args>
  void apply(Hook Habit::* hook, Args&... args) const {
    for (const Habit& habit : habits) {
      if (habit.*hook) (habit.*hook)(args...);
    }
  }
};

RestAnswer rest_error(int status, std::string_view message);

}  // namespace oipcheck
