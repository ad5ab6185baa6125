#pragma once

#include "backends/triton_host/host_control.h"
#include "harness/runner/results.h"

// These values pass between oipcheck and its backend worker, as the messages of proto/oip_worker.proto.
namespace oipcheck::harness {

// Names the case or probe that a worker is to run.
struct WorkerJob {
  std::string id;
  std::string file;  // A probe has no file.
  unsigned poison_round = 0;
};

// Steps that a probe has sent, or is about to. They replace any earlier ones from the position `first` on.
struct RecentSteps {
  std::size_t first = 0;
  Wire wire = Wire::kDirect;
  std::vector<fixtures::Step> steps;
};

// A worker sends events and steps as they happen, and then a result or the error that ends the run. A case's
// models cannot travel, so each of a result's `failures` arrives with only its wire form and its steps.
using WorkerMessage = std::variant<backends::HostEvent, RecentSteps, CaseResult, std::string>;

std::string pack(const WorkerJob& job);
std::string pack(const WorkerMessage& message);

// These throw if the bytes cannot be read.
WorkerJob unpack_job(const std::string& bytes);
WorkerMessage unpack_message(const std::string& bytes);

}  // namespace oipcheck::harness
