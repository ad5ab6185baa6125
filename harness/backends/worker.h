#pragma once

#include "harness/backends/worker_messages.h"
#include "harness/runner/runner.h"

// A worker is a child process that runs one case with a backend library, so that a crash or a hang ends only
// that case.
namespace oipcheck::harness {

struct WorkerOptions {
  std::vector<std::string> worker_command;  // If this is empty, the backend runs in this process.
  std::chrono::milliseconds timeout{0};
  bool strict = false;
  bool keep_failures = false;
  bool shows_log = false;
};

// Runs a task that loads a library, and adds the findings about the backend. A worker is a fresh process,
// since gRPC and CUDA do not survive a fork.
Status run_hosted(const Task& task, const WorkerOptions& worker_options, CaseResult& result);

// Tells the parent of the steps that a probe makes up, so that they outlast a crash. Outside a worker it does
// nothing.
void announce_steps(RecentSteps steps);

// A worker calls these two in turn.
Result<WorkerJob> receive_job();
void serve_job(const WorkerJob& job, std::span<const Task> tasks, std::chrono::milliseconds timeout);

}  // namespace oipcheck::harness
