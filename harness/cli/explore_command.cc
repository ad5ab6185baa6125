#include <list>

#include "backends/memory/simulated_device.h"
#include "backends/runtimes/builtin_models.h"
#include "backends/runtimes/model_files.h"
#include "conformance/probes/survey.h"
#include "fixtures/format/loader.h"
#include "harness/cli/check_run.h"
#include "harness/cli/shared_steps.h"
#include "harness/explore/diff_case.h"
#include "harness/explore/explored_model.h"
#include "harness/explore/explorer.h"
#include "harness/targets/embedded_target.h"
#include "harness/targets/remote_target.h"

namespace oipcheck::harness {
namespace {

// With a model that batches any tensors.
std::vector<backends::ModelSpec> own_models() {
  static constexpr std::string_view kText =
      "models: [{name: batched_echo, backend: echo, max_batch_size: 8, dynamic_batching: {}}]";
  const fixtures::FixtureFile file{
      "explore.yaml", "explore",
      [](const std::string& /*path*/, std::size_t /*limit*/) { return FileBytes{kText}; }};
  std::vector<backends::ModelSpec> models = backends::builtin_models();
  models.push_back(fixtures::load_fixtures({&file, 1}).models.at(0).spec);
  return models;
}

class Exploration {
 public:
  Exploration(const ExploreOptions& options, CheckRun& run, std::vector<fixtures::Case> cases)
      : options_(options), run_(run), cases_(std::move(cases)) {}

  Result<int> finish() {
    OIP_ASSIGN(target_, options_.server.names_a_server()
                            ? open_remote(run_.access())
                            : open_embedded_target(options_, run_.access().remote.timeout));
    OIP_TRY(open_reference());
    settings_.expectations_only = options_.diffs;
    settings_.generated = options_.paths.empty();
    // A fixture's request is the only one that can show whether a refusal lasts.
    settings_.patience = settings_.generated ? transport::Patience::kBrief : transport::Patience::kLong;
    if (reference_) reference_->patience = settings_.patience;
    return options_.paths.empty() ? generate() : send_fixtures();
  }

 private:
  Result<std::unique_ptr<Target>> open_remote(const ServerAccess& access) const {
    const auto awaited =
        options_.paths.empty() ? models_to_await(options_) : models_to_await(options_, cases_, {});
    OIP_ASSIGN(auto server, connect(access, awaited, options_.skip_missing_models));
    return make_remote_target(std::move(server), {.skips_missing_models = options_.skip_missing_models},
                              cases_);
  }

  Status open_reference() {
    const fixtures::Tolerance& given = options_.tolerance;
    const bool exact = given.abs == 0 && given.rel == 0 && given.ulp == 0;
    if (!options_.oracle && !options_.against.names_a_server()) {
      if (options_.diffs)
        return invalid_argument("name the reference with --against-rest, --against-grpc or --against-model");
      return exact ? Status() : invalid_argument("a tolerance needs --oracle");
    }
    if (!exact)
      run_.add_rerun_flags({"--abs", fmt::format("{}", given.abs), "--rel", fmt::format("{}", given.rel),
                            "--ulp", std::to_string(given.ulp)});
    reference_ = {.judges_refusals = options_.diffs,
                  .tolerance = exact ? std::nullopt : std::optional(given)};
    OIP_ASSIGN(other_, options_.oracle ? open_oracle() : open_other_server());
    reference_->target = other_.get();
    return {};
  }

  Result<std::unique_ptr<Target>> open_oracle() {
    if (backends::backend_for(*options_.oracle) != backends::kOnnxBackend)
      return invalid_argument("{} is no .onnx file", cite(*options_.oracle));
    OIP_ASSIGN(reference_->model, backends::oracle_in_file({*options_.oracle}, options_.runtime));
    if (const Status status = reference_->model->file->prepare(); !status.ok())
      return invalid_argument("{}", status.message());
    reference_->wire = Wire::kDirect;
    reference_->sends_individually = true;
    run_.add_rerun_flags({options_.diffs ? "--against-model" : "--oracle", *options_.oracle});
    return make_embedded_target(backends::make_simulated_device(), run_.access().remote.timeout);
  }

  // It shares the target's certificates and limits, but not its headers.
  Result<std::unique_ptr<Target>> open_other_server() {
    ServerOptions other = options_.server;
    std::tie(other.rest, other.grpc, other.headers) =
        std::tie(options_.against.rest, options_.against.grpc, options_.against.headers);
    OIP_ASSIGN(const ServerAccess access, server_access(other, kDefaultProbeReplyBytes));

    const std::vector<std::string>& words = access.flags.oipcheck;
    for (std::size_t i = 0; i + 1 < words.size(); ++i) {
      if (words[i] == "--rest" || words[i] == "--grpc" || words[i] == "--header")
        run_.add_rerun_flags({"--against-" + words[i].substr(2), words[i + 1]});
    }
    return open_remote(access);
  }

  bool both_offer(Wire wire) const { return target_->offers(wire) && (!other_ || other_->offers(wire)); }

  Result<int> send_fixtures() {
    run_.ask_for_server(*target_);
    std::vector<Task> tasks = fixture_tasks(cases_, *target_);
    for (Task& task : tasks) {
      task.loads_a_library = false;
      task.run = [this, &fixture = *task.scenario, wire = task.wire](CaseResult& result) {
        return diff_case(fixture, wire, *reference_, *target_, settings_, result);
      };
    }
    return run_.finish(std::move(tasks), std::bind_front(&Exploration::both_offer, this));
  }

  Result<conformance::Survey> survey_the_target(std::vector<backends::ModelSpec> models,
                                                std::span<const conformance::ModelChoice> choices) const {
    OIP_ASSIGN(const std::unique_ptr<Session> session, target_->open_for_questions(std::move(models)));
    return conformance::survey(session->endpoint(), choices);
  }

  Result<int> generate() {
    OIP_ASSIGN(std::vector<conformance::ModelChoice> choices, choose_models(options_, cases_));
    if (choices.empty() && reference_) return invalid_argument("name a model with --model");
    if (choices.empty()) choices = {{"echo", true}, {"batched_echo", true}, {"add_sub"}, {"accumulate"}};
    const std::vector<backends::ModelSpec> models =
        target_->is_third_party() ? std::vector<backends::ModelSpec>() : own_models();
    OIP_ASSIGN(conformance::Survey found, survey_the_target(models, choices));
    run_.set_server(found.server);
    // From these the targets learn whether their servers take binary tensors.
    for (const conformance::ModelUnderTest& tested : found.models) {
      if (tested.works_somewhere()) cases_.push_back({.steps = {{.exchanges = {{*tested.plain}}}}});
    }

    Explorer explorer(*target_, settings_, options_.behaviours.seed,
                      {options_.requests, std::chrono::duration<double>(options_.seconds)},
                      [this] { return run_.tasks_left(); });
    std::list<ExploredModel> explored_models;
    std::vector<Task> tasks;
    std::vector<std::string> notes{fmt::format("seed {}", options_.behaviours.seed)};
    for (conformance::ModelUnderTest& tested : found.models) {
      const backends::ModelSpec* own = find_named(models, tested.name);
      OIP_ASSIGN(explored_models.emplace_back(),
                 prepare_to_explore(std::move(tested), own == nullptr ? std::nullopt : std::optional(*own),
                                    *target_, reference_));
      ExploredModel& explored = explored_models.back();
      explored.diffs = options_.diffs;
      explored.may_crash =
          options_.allow_crashes || (!options_.server.names_a_server() && !options_.against.names_a_server());
      notes.push_back(
          fmt::format("model {} is judged {}", cite(explored.model.name), how_it_is_judged(explored)));
      std::ranges::move(explorer.tasks_for(explored), std::back_inserter(tasks));
    }
    // These are the likeliest to bring a server down.
    std::ranges::stable_partition(
        tasks, [](const Task& task) { return !task.blank.id.ends_with("/invalid/" + task.blank.wire); });
    run_.add_rerun_flags({"--requests", std::to_string(options_.requests)});
    if (options_.allow_crashes) run_.add_rerun_flags({"--allow-crashes"});
    return run_.finish(std::move(tasks), std::bind_front(&Exploration::both_offer, this), std::move(notes));
  }

  const ExploreOptions& options_;
  CheckRun& run_;
  std::vector<fixtures::Case> cases_;  // The fixtures, or the sample and the plain requests.
  RunSettings settings_ = run_.settings();
  std::unique_ptr<Target> target_;
  std::unique_ptr<Target> other_;
  std::optional<Reference> reference_;
};

}  // namespace

int explore_command(const ExploreOptions& options) {
  CheckRun run(options, options.paths.empty());
  const std::vector<std::string> paths = options.sample ? std::vector{*options.sample} : options.paths;
  fixtures::Suite suite;
  run.add_inputs({options.oracle.value_or("")});
  run.add_inputs(header_files(options.against));
  const auto load = [&] {
    if (!paths.empty()) suite = run.load_fixtures(paths, /*outlines=*/!options.sample);
    return suite.diagnostics;
  };
  if (!run.start(kDefaultProbeReplyBytes, load)) return kExitBadInput;
  run.access().flags.command = options.diffs ? "diff" : "explore";
  run.add_rerun_flags(model_flags(options));
  if (options.behaviours.seed == 0) run.add_rerun_flags({"--seed", "0"});
  const Result<int> status = Exploration(options, run, std::move(suite.cases)).finish();
  return status.ok() ? *status : run.give_up(status.status());
}

}  // namespace oipcheck::harness
