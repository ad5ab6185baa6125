// This header lets the harness watch and configure the host, of which a process has one.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "backends/models/call_fault.h"

namespace oipcheck::backends {

struct HostEvent {
  enum class Kind : std::uint8_t {
    kEnter,    // The host calls the backend's function `name`.
    kLeave,    // The backend's function returns.
    kCall,     // The backend calls the host's function `name`.
    kBreach,   // The backend breaks the rule `name`.
    kSuspect,  // The bytes at `offsets` of an output may not have been written, or may equal the poison by
               // chance.
    kLog,
    kUnsupported,   // The backend calls `name` in a way that the host does not have.
    kNotSimulated,  // The backend needs a real GPU. The text has the cause and the remedy.
    kKernel,        // The kernel `name` starts to run. With no name, one has ended.
  };
  Kind kind = Kind::kCall;
  std::string name;
  std::string text;  // The text has been through printable().
  std::vector<std::uint64_t> offsets;
};

struct HostSettings {
  // The observer is called from any thread, one at a time. It must not call into the host.
  std::function<void(const HostEvent&)> observer;
  // How long a backend may take to finish a batch's requests, once it has returned from it.
  std::chrono::milliseconds patience = std::chrono::minutes(1);
  unsigned poison_round = 0;  // Each round gives every byte of a new buffer another value.
  bool responses_renew_patience = true;
};

// By default, breaches and the backend's log go to standard error.
void configure_host(HostSettings settings);
// Sets the faults that are to strike, and counts calls from one again.
void arm_host(std::vector<CallFault> faults);
std::vector<CallFault> faults_that_never_struck();
// Makes a backend's CUDA work run as soon as it is queued, or again as late as it may. Returns false if the
// backend has the real CUDA.
bool run_cuda_at_once(bool at_once);

}  // namespace oipcheck::backends
