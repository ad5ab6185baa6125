#include "harness/backends/worker.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <iostream>
#include <mutex>

#include "backends/system/child_process.h"
#include "fixtures/format/snapshots.h"
#include "harness/backends/backend_watch.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

using Observer = std::function<void(const backends::HostEvent&)>;

// So many runs leave a byte that a backend draws at random under suspicion once in 10^14.
constexpr unsigned kPoisonRounds = 6;

bool in_a_worker = false;
std::mutex sending;

const Channel& channel_to_parent() {
  static const Channel& channel = *new Channel(Descriptor(Channel::kInheritedDescriptor));
  return channel;
}

Status run_here(const Task& task, backends::HostSettings settings, CaseResult& result) {
  backends::configure_host(std::move(settings));
  Status status = run_guarded(task, result);
  backends::configure_host({});
  return status;
}

Status run_in_worker(const WorkerJob& job, const WorkerOptions& worker_options, const Observer& observer,
                     BackendWatch& watch, CaseResult& result) {
  using Clock = std::chrono::steady_clock;
  // Outside the backend, the worker has timeouts of its own.
  const auto limit = [&] {
    if (watch.inside_backend()) return worker_options.timeout;
    return 2 * worker_options.timeout + std::chrono::minutes(1);
  };
  OIP_ASSIGN(const auto worker, ChildProcess::start(worker_options.worker_command));
  const Channel& channel = worker->channel();
  channel.send(pack(job));
  for (Clock::time_point deadline = Clock::now() + limit();;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const bool hung = left.count() <= 0;
    const bool silent = !hung && !channel.wait(std::min(left, transport::kInterruptionPoll));
    OIP_TRY(transport::check_not_interrupted());
    if (silent) continue;
    const std::optional<std::string> bytes = hung ? std::nullopt : channel.receive();
    if (!bytes) {
      const std::string how =
          hung ? fmt::format("hung for {:g} s", std::chrono::duration<double>(limit()).count())
               : worker->stop();
      if (!watch.saw_the_backend()) return internal_error("the worker for {} {}", job.id, how);
      watch.add_ending(
          hung ? conformance::RuleId("backend.no-hang") : conformance::RuleId("backend.no-crash"), how);
      return {};
    }
    WorkerMessage message = unpack_message(*bytes);
    if (const auto* error = std::get_if<std::string>(&message)) return unavailable("{}", *error);
    if (auto* finished = std::get_if<CaseResult>(&message)) {
      if (finished->failures.empty()) finished->failures = std::move(result.failures);
      result = std::move(*finished);
      return {};
    }
    if (auto* recent = std::get_if<RecentSteps>(&message)) {
      result.failures.resize(1);
      std::vector<fixtures::Step>& steps = result.failures.front().steps;
      steps.resize(recent->first);
      std::ranges::move(recent->steps, std::back_inserter(steps));
      continue;
    }
    const auto& event = std::get<backends::HostEvent>(message);
    observer(event);
    // A loop that calls the host makes no progress by that.
    if (event.kind <= backends::HostEvent::Kind::kLeave) deadline = Clock::now() + limit();
  }
}

// Returns the task's own case, with the steps or the replies that have come from the worker.
std::vector<fixtures::Case> failures_of(fixtures::Case scenario, Wire wire,
                                        std::vector<fixtures::Case> recorded) {
  fixtures::read_snapshots(scenario);
  std::vector<fixtures::Step> sent;
  if (!recorded.empty()) sent = std::move(recorded.front().steps);
  std::vector<fixtures::Step> steps = scenario.steps;
  for (std::size_t i = 0; i < std::min(steps.size(), sent.size()); ++i) {
    for (std::size_t j = 0; j < sent[i].exchanges.size(); ++j)
      steps[i].exchanges[j].seen = sent[i].exchanges[j].seen;
  }
  if (steps.empty()) steps = std::move(sent);
  // The model did not even load, which any request shows.
  if (steps.empty())
    steps = {{.exchanges = {{.request = InferRequest{scenario.models.front().name},
                             .expect = fixtures::success_or_refusal()}}}};
  return {with_steps(scenario, wire, std::move(steps))};
}

Status run_once(const Task& task, const WorkerOptions& worker_options, unsigned round, BackendWatch& watch,
                CaseResult& result) {
  const Observer observer = [&](const backends::HostEvent& event) {
    watch.see(event);
    // That breach ends this very process, so no report will have it.
    if (worker_options.worker_command.empty() && event.name == "backend.host-access")
      std::cerr << fmt::format("{}: {}\n", event.name, event.text);
    if (worker_options.shows_log && round == 0 && event.kind == backends::HostEvent::Kind::kLog)
      std::cerr << fmt::format("{}: {}\n", event.name, event.text);
  };
  if (worker_options.worker_command.empty())
    return run_here(task, {observer, worker_options.timeout, round, false}, result);
  return run_in_worker({task.blank.id, task.blank.file, round}, worker_options, observer, watch, result);
}

}  // namespace

Status run_hosted(const Task& task, const WorkerOptions& worker_options, CaseResult& result) {
  BackendWatch watch;
  OIP_TRY(run_once(task, worker_options, 0, watch, result));
  for (unsigned round = 1; round < kPoisonRounds && watch.has_suspects(); ++round) {
    BackendWatch rerun;
    CaseResult ignored = task.blank;
    OIP_TRY(run_once(task, worker_options, round, rerun, ignored));
    watch.keep_suspects_of(rerun);
  }
  watch.report(result);
  for (conformance::Finding& finding : result.findings) {
    if (finding.rule != nullptr && finding.rule->scope == conformance::Scope::kBackend &&
        finding.rule->level == conformance::Level::kShould && !worker_options.strict)
      finding.severity = conformance::Severity::kWarning;
  }
  if (!worker_options.keep_failures || result.findings.empty()) return {};
  OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole, fixtures::whole_of(*task.scenario));
  result.failures = failures_of(*whole, task.wire, std::move(result.failures));
  return {};
}

void announce_steps(RecentSteps steps) {
  const std::scoped_lock lock(sending);
  if (in_a_worker) channel_to_parent().send(pack(std::move(steps)));
}

Result<WorkerJob> receive_job() {
  // A process that the backend starts must not keep the channel open, nor a backend that hangs outlive the
  // run.
  in_a_worker =
      fcntl(Channel::kInheritedDescriptor, F_SETFD, FD_CLOEXEC) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
  const std::optional<std::string> bytes = in_a_worker ? channel_to_parent().receive() : std::nullopt;
  if (!bytes) return invalid_argument("only oipcheck itself starts a worker");
  return unpack_job(*bytes);
}

void serve_job(const WorkerJob& job, std::span<const Task> tasks, std::chrono::milliseconds timeout) {
  const auto send = [](const WorkerMessage& message) {
    const std::scoped_lock lock(sending);
    channel_to_parent().send(pack(message));
  };
  const auto task = std::ranges::find(tasks, job.id, [](const Task& any) { return any.blank.id; });
  if (task == tasks.end()) return send("the case " + job.id + " has gone from its file");
  CaseResult result = task->blank;
  const Status status = run_here(*task, {send, timeout, job.poison_round, false}, result);
  std::fflush(nullptr);  // The backend may have printed something.
  if (status.ok()) {
    send(std::move(result));
  } else {
    send(status.message());
  }
}

}  // namespace oipcheck::harness
