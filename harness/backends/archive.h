// Values on their way between oipcheck and its worker.
#pragma once

#include "backends/triton_host/host_control.h"
#include "harness/runner/results.h"

namespace oipcheck::harness {

// What a worker is to run.
struct WorkerJob {
  std::string id;
  std::string file;  // Empty for a probe.
  unsigned poison_round = 0;
};

// What it sends back: events and the steps so far, and then a result or the error that ends the run.
using WorkerMessage = std::variant<backends::HostEvent, std::vector<fixtures::Step>, CaseResult, std::string>;

// The format is private to one build of the program.
std::string pack(WorkerJob job);
std::string pack(WorkerMessage message);
WorkerJob unpack_job(std::string_view bytes);
WorkerMessage unpack_message(std::string_view bytes);

}  // namespace oipcheck::harness
