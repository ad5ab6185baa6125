#pragma once

#include "backends/memory/simulated_memory.h"
#include "backends/memory/simulated_queues.h"

namespace oipcheck::backends {

// The simulation is the process's kMaxGpus simulated GPUs. The simulated device and the stand-in for the CUDA
// runtime both work on it, so each knows the other's memory and sees its queued work.
struct Simulation {
  SimulatedMemory memory;
  SimulatedQueues queues;
};

// It is never destroyed, since a backend's threads and static objects may use it as the process ends.
inline Simulation& simulation() {
  static Simulation& only = *new Simulation();
  return only;
}

}  // namespace oipcheck::backends
