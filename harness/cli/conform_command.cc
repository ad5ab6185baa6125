#include "backends/runtimes/builtin_models.h"
#include "fixtures/format/loader.h"
#include "harness/cli/check_run.h"
#include "harness/cli/model_choice.h"
#include "harness/cli/server_under_test.h"
#include "harness/cli/shared_steps.h"
#include "harness/runner/probe_tasks.h"

namespace oipcheck::harness {
namespace {

// Each model then needs a verdict of its own, and the run names those that got none.
void assign_to_models(const conformance::Survey& survey, std::vector<Task>& tasks) {
  std::map<std::string, std::string> models_by_id;
  for (const conformance::Probe& probe : conformance::all_probes()) {
    if (!probe.per_model) continue;
    for (const conformance::ModelUnderTest& tested : survey.models) {
      for (const Wire wire : probe.wires) models_by_id[probe.id(tested.name, wire)] = tested.name;
    }
  }
  for (Task& task : tasks) task.blank.model = models_by_id[task.blank.id];
}

// A pass on made-up outputs, or on only some of the models, would say that more was checked than was.
Status check_served(const ConformOptions& options, const mocks::ModelSources& sources,
                    const mocks::MockHost& mock) {
  const auto is_chosen = [&](const std::string& name) {
    return options.all_models || std::ranges::count(options.models, name) > 0;
  };
  for (const mocks::ModelManager::Absence& absent : mock.absences()) {
    if (is_chosen(absent.name)) return invalid_argument("model {} is not served", cite(absent.name));
  }
  if (!options.runtime.python.interpreter.empty()) return {};
  fixtures::RepositoryReader reader(sources.repositories, sources.repository_options());
  std::set<std::string> in_python;
  for (const std::string& name : reader.names()) {
    if (reader.read(name).needs_python) in_python.insert(name);
  }
  for (const backends::ModelSpec& model : sources.declared) {
    if (backends::needs_python(model)) in_python.insert(model.name);
  }
  const auto first = std::ranges::find_if(in_python, is_chosen);
  if (first == in_python.end()) return {};
  return invalid_argument("model {} runs Python code; allow that with --python", cite(*first));
}

// Each token takes time, and the probes send hundreds of requests.
InferRequest a_few_tokens() {
  InferRequest request{
      .model = "seeded_text",
      .inputs = {{"text_input", DataType::kBytes, {1}}, {"max_tokens", DataType::kInt32, {1}}}};
  static_cast<void>(append_bytes_element("Once upon a time", request.inputs[0].bytes));
  store(std::int32_t{3}, request.inputs[1].bytes);
  return request;
}

Result<int> probe(const ConformOptions& options, const fixtures::Suite& sample,
                  const mocks::ModelSources& sources, CheckRun& run) {
  OIP_ASSIGN(std::vector<conformance::ModelChoice> models, choose_models(options, sample.cases));
  if (models.empty())
    models = {{"echo", true},
              {"fp32_identity", true},
              {"add_sub"},
              {"row_softmax"},
              {"accumulate"},
              {"unstack"},
              {"seeded_text", false, a_few_tokens()}};
  for (conformance::ModelChoice& model : models) model.permissions = terms_of(options).permissions;
  OIP_ASSIGN(const ServerUnderTest tested,
             open_server_under_test(options, run.access(), sources, models_to_await(options)));
  if (!options.served.empty()) OIP_TRY(check_served(options, sources, *tested.mock));
  RemoteServer& server = *tested.server;
  if (std::ranges::none_of(transport::kEveryForm, [&](Wire wire) { return server.offers(wire); }))
    return invalid_argument("nothing ran: --wire names none of the target's forms");
  OIP_TRY(server.check_alive());
  if (options.all_models) {
    OIP_ASSIGN(models, choose_all_models(options, sample.cases, server, backends::builtin_models()));
  }
  OIP_ASSIGN(const conformance::Survey found, conformance::survey(server, models));
  run.set_server(found.server);
  std::vector<Task> tasks = probe_tasks(found, server, run.settings());
  if (options.all_models) assign_to_models(found, tasks);
  return run.finish(std::move(tasks), [&](Wire wire) { return server.reaches(wire); }, describe(found));
}

}  // namespace

int conform_command(ConformOptions options) {
  if (!options.served.empty() && options.models.empty()) options.all_models = true;
  if (options.library) return conform_library(options);
  CheckRun run(options);
  fixtures::Suite sample;
  mocks::ModelSources sources;
  const auto load = [&] {
    if (options.sample) sample = run.load_sample(*options.sample);
    sources = mocks::find_model_sources(options.served, options.runtime, sample.diagnostics);
    mocks::check_runtimes(sources, sample.diagnostics);
    return sample.diagnostics;
  };
  if (!run.start(kDefaultProbeReplyBytes, load)) return kExitBadInput;
  run.add_rerun_flags(model_flags(options));
  const Result<int> status = probe(options, sample, sources, run);
  if (!status.ok()) return run.give_up(status.status());
  return *status;
}

}  // namespace oipcheck::harness
