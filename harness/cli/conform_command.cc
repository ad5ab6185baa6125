#include "backends/memory/simulated_device.h"
#include "backends/runtimes/builtin_models.h"
#include "fixtures/format/loader.h"
#include "harness/cli/check_run.h"
#include "harness/cli/shared_steps.h"
#include "harness/runner/probe_tasks.h"
#include "mocks/host/mock_host.h"

namespace oipcheck {
namespace {

// Each model gets the sample's first request that names it. A lone model gets the first of all.
Result<std::vector<ModelChoice>> choose_models(const ConformOptions& options, const Suite& sample) {
  if (options.models.empty()) {
    if (options.server.names_a_server() || options.echo || options.sample)
      return invalid_argument("name a model with --model");
    return std::vector<ModelChoice>{
        {"echo", true}, {"fp32_identity", true}, {"add_sub"}, {"accumulate"}, {"unstack"}};
  }
  const std::vector<InferRequest> requests = valid_requests(sample.cases);
  std::vector<ModelChoice> models;
  for (const std::string& name : options.models) {
    if (name.empty() || !is_utf8(name)) return invalid_argument("--model {} is not a name", cite(name));
    if (find_named(models, name) != nullptr) continue;
    auto request = std::ranges::find(requests, name, &InferRequest::model);
    if (request == requests.end() && options.models.size() == 1) request = requests.begin();
    models.push_back(
        {name, options.echo, request == requests.end() ? std::nullopt : std::optional(*request)});
  }
  if (options.sample &&
      std::ranges::none_of(models, [](const ModelChoice& model) { return model.sample.has_value(); }))
    return invalid_argument("{} has no 'infer' step with inputs that is to succeed on these models",
                            *options.sample);
  return models;
}

void add_rerun_flags(const ConformOptions& options, CheckRun& run) {
  for (const std::string& model : options.models) run.add_rerun_flags({"--model", model});
  if (options.echo) run.add_rerun_flags({"--echo"});
  if (options.sample) run.add_rerun_flags({"--sample", *options.sample});
  if (options.allow_reload) run.add_rerun_flags({"--allow-reload"});
  if (options.allow_shared_memory) run.add_rerun_flags({"--allow-shared-memory"});
  if (options.habits.profile != HabitOptions().profile)
    run.add_rerun_flags({"--profile", options.habits.profile});
  if (options.habits.seed != 0) run.add_rerun_flags({"--seed", std::to_string(options.habits.seed)});
  for (const std::string& fault : options.habits.faults) run.add_rerun_flags({"--fault", fault});
  for (const std::string& quirk : options.habits.quirks) run.add_rerun_flags({"--quirk", quirk});
}

Result<int> probe(const ConformOptions& options, const Suite& sample, CheckRun& run) {
  OIP_ASSIGN(std::vector<ModelChoice> models, choose_models(options, sample));
  const bool embedded = !options.server.names_a_server();
  for (ModelChoice& model : models)
    model.may = {embedded || options.allow_reload, embedded || options.allow_shared_memory};
  const auto device = make_simulated_device();
  std::unique_ptr<MockHost> mock;
  if (embedded) {
    OIP_ASSIGN(ServiceOptions service, service_options(options.habits));
    service.shared_memory.system = true;
    mock = std::make_unique<MockHost>(
        HostOptions{.models = {.declared = builtin_models()}, .service = std::move(service)}, *device);
    OIP_TRY(mock->listen());
    run.access().remote.rest_url = mock->rest_url();
    run.access().remote.grpc_address = mock->grpc_address();
  }
  OIP_ASSIGN(Endpoints endpoints, connect(run.access(), options.models));
  RemotePeer peer(std::move(endpoints), selection_of(options).wires);
  if (std::ranges::none_of(kEveryForm, [&](Wire wire) { return peer.offers(wire); }))
    return invalid_argument("nothing ran: --wire names none of the target's forms");
  for (const Wire wire : kEveryForm) {
    if (peer.offers(wire)) OIP_TRY(peer.check_alive(wire));
  }
  OIP_ASSIGN(const Survey found, survey(peer, models));
  return run.finish(
      probe_tasks(found, peer, options.strict), [&](Wire wire) { return peer.reaches(wire); },
      describe(found));
}

}  // namespace

int conform_command(const ConformOptions& options) {
  if (options.library) return conform_library(options);
  CheckRun run(options);
  Suite sample;
  const auto load = [&] {
    return options.sample ? (sample = load_fixture_paths({&*options.sample, 1})).diagnostics : Diagnostics();
  };
  if (!run.start(kDefaultProbeReplyBytes, load)) return kExitBadInput;
  add_rerun_flags(options, run);
  const Result<int> status = probe(options, sample, run);
  return status.ok() ? *status : run.give_up(status.status());
}

}  // namespace oipcheck
