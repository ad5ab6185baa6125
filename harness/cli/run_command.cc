#include <iostream>

#include "backends/runtimes/builtin_models.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/check_run.h"
#include "harness/cli/server_under_test.h"
#include "harness/cli/shared_steps.h"
#include "harness/cli/update_snapshots.h"
#include "harness/runner/probe_tasks.h"
#include "harness/targets/remote_target.h"

namespace oipcheck::harness {
namespace {

// A name that no case uses may be a slip.
Result<transport::ModelMap> parse_model_map(const std::vector<std::string>& pairs,
                                            std::span<const fixtures::Case> cases) {
  std::set<std::string_view> used;
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) used.insert(exchange.model());
    }
  }
  OIP_ASSIGN(const NameMap map, parse_name_map("--model-map", "OURS=THEIRS", pairs));
  for (const auto& [ours, theirs] : map) {
    if (!used.contains(ours))
      std::cerr << fmt::format("oipcheck: note: --model-map names {}, which no case uses\n", cite(ours));
  }
  return map;
}

Result<std::unique_ptr<Target>> make_target(const RunOptions& options, const ServerAccess& access,
                                            const std::vector<fixtures::Case>& cases) {
  if (options.server.names_a_server()) {
    RemoteTerms terms = terms_of(options);
    OIP_ASSIGN(terms.model_map, parse_model_map(options.model_map, cases));
    OIP_ASSIGN(auto server,
               connect(access, models_to_await(options, cases, terms.model_map), terms.skips_missing_models));
    return make_remote_target(std::move(server), std::move(terms), cases);
  }
  if (options.jobs > 1)
    return invalid_argument(
        "--jobs needs --rest or --grpc; the embedded mock runs one case at a time, so use --shard");
  if (!options.model_map.empty()) return invalid_argument("--model-map needs --rest or --grpc");
  return open_embedded_target(options, access.remote.timeout);
}

Task probing_task(const RunOptions& options, CheckRun& run, Task task) {
  task.run = [&options, &run, &scenario = *task.scenario, wire = task.wire](CaseResult& result) {
    // The run has waited for the server already.
    ServerAccess access = run.access();
    access.wait_seconds.reset();
    OIP_ASSIGN(const ServerUnderTest tested,
               open_server_under_test(
                   options, std::move(access),
                   {.declared = scenario.models.empty() ? backends::builtin_models() : scenario.models}, {}));
    return run_probe_case(scenario, wire, *tested.server, terms_of(options), run.settings(), result);
  };
  return task;
}

// It reaches no server, runs no code of a model's and replaces no report.
int dry_run(RunOptions options) {
  options.json = options.junit = options.html = std::nullopt;
  options.runtime.python.interpreter.clear();
  CheckRun run(options);
  fixtures::Suite suite;
  const auto load = [&] {
    suite = run.load_fixtures(options.paths, /*outlines=*/true);
    check_names(suite.cases, suite.diagnostics);
    return suite.diagnostics;
  };
  if (!run.start(kMaxMessageBytes, load)) return kExitBadInput;
  std::vector<Task> tasks;
  for (const fixtures::Case& scenario : suite.cases) {
    for (const Wire wire : scenario.wires) tasks.push_back({blank_result(scenario, wire), wire});
  }
  return run.list(std::move(tasks), [&server = options.server](Wire wire) {
    if (!server.names_a_server()) return true;
    return (server.rest && transport_of(wire) == Transport::kRest) ||
           (server.grpc && transport_of(wire) == Transport::kGrpc);
  });
}

}  // namespace

int run_command(const RunOptions& options) {
  if (options.dry_run) return dry_run(options);
  CheckRun run(options);
  fixtures::Suite suite;
  const auto load = [&] {
    suite = run.load_fixtures(options.paths, /*outlines=*/true);
    check_models_can_run(suite.cases, !options.server.names_a_server(), suite.diagnostics);
    check_names(suite.cases, suite.diagnostics);
    return suite.diagnostics;
  };
  if (!run.start(kMaxMessageBytes, load)) return kExitBadInput;
  for (const std::string& pair : options.model_map) run.add_rerun_flags({"--model-map", pair});
  const auto target = make_target(options, run.access(), suite.cases);
  if (!target.ok()) return run.give_up(target.status());
  run.ask_for_server(**target);
  std::vector<Task> tasks = fixture_tasks(suite.cases, **target, run.settings());
  for (Task& task : tasks) {
    if (task.scenario->probe) task = probing_task(options, run, std::move(task));
  }
  if (options.update) {
    const auto update = [&](std::span<const Task> recordings, std::span<const Task> selected) {
      return update_snapshots(recordings, selected, suite.cases);
    };
    run.set_preparation({recording_tasks(suite.cases, **target, run.settings()), update});
  }
  return run.finish(std::move(tasks), [&](Wire wire) { return (*target)->offers(wire); });
}

}  // namespace oipcheck::harness
