#pragma once

#include "harness/backends/archive.h"
#include "harness/runner/runner.h"

namespace oipcheck::harness {

struct WorkerOptions {
  std::vector<std::string> worker_command;  // Empty keeps the backend in this process.
  std::chrono::milliseconds timeout{0};
  bool strict = false;
  bool keep_failures = false;
  bool shows_log = false;
};

// Runs a task that loads a library, and adds the findings about the backend. A worker is a fresh process,
// since gRPC and CUDA do not survive a fork.
Status run_hosted(const Task& task, const WorkerOptions& worker_options, CaseResult& result);

// The worker's side.
// So that the steps which a task makes up outlast a crash.
void announce_steps(const std::vector<fixtures::Step>& steps);
Result<WorkerJob> receive_job();
void serve_job(const WorkerJob& job, std::span<const Task> tasks, std::chrono::milliseconds timeout);

}  // namespace oipcheck::harness
