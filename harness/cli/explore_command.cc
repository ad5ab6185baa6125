#include <list>

#include "backends/runtimes/builtin_models.h"
#include "backends/runtimes/model_files.h"
#include "conformance/probes/survey.h"
#include "fixtures/format/loader.h"
#include "harness/cli/check_run.h"
#include "harness/cli/comparison_flags.h"
#include "harness/cli/model_choice.h"
#include "harness/cli/shared_steps.h"
#include "harness/explore/diff_case.h"
#include "harness/explore/explored_model.h"
#include "harness/explore/explorer.h"
#include "harness/targets/remote_target.h"

namespace oipcheck::harness {
namespace {

// Returns the built-in models, and one more that batches any tensors.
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

// A sample may be one step of a sequence, and the survey must not leave that open.
void make_a_whole_sequence(InferRequest& sample) {
  if (!sample.parameters.contains(kSequenceId)) return;
  for (const std::string_view flag : {kSequenceStart, kSequenceEnd})
    sample.parameters[std::string(flag)] = true;
}

// One run of `explore` or `diff`, from the opening of its servers to its exit status.
class Exploration {
 public:
  Exploration(const ExploreOptions& options, CheckRun& run, std::vector<fixtures::Case> cases,
              Migration migration)
      : options_(options), run_(run), migration_(std::move(migration)), cases_(std::move(cases)) {
    for (fixtures::Case& scenario : cases_) scenario = migrated(migration_, std::move(scenario));
    copy_cases_for_the_reference();
  }

  Result<int> finish() {
    OIP_ASSIGN(target_, open_target());
    OIP_TRY(open_reference());
    settings_.expectations_only = options_.diffs;
    settings_.generated = options_.paths.empty();
    // A fixture's request is the only one that can show whether a refusal lasts.
    settings_.patience = settings_.generated ? transport::Patience::kBrief : transport::Patience::kLong;
    if (reference_) reference_->patience = settings_.patience;
    if (options_.paths.empty()) return generate();
    return send_fixtures();
  }

 private:
  Result<std::unique_ptr<Target>> open_target() const {
    if (options_.server.names_a_server()) return open_remote(run_.access(), cases_, {});
    return open_embedded_target(options_, run_.access().remote.timeout);
  }

  void copy_cases_for_the_reference() {
    cases_of_the_reference_.clear();
    if (!options_.against.names_a_server()) return;
    const Migration back = migration_.reversed();
    for (const fixtures::Case& scenario : cases_) cases_of_the_reference_.push_back(migrated(back, scenario));
  }

  // `cases` have the server's own names, and `own_names` leads to them from those of --model.
  Result<std::unique_ptr<Target>> open_remote(const ServerAccess& access,
                                              const std::vector<fixtures::Case>& cases,
                                              const NameMap& own_names) const {
    auto awaited = options_.paths.empty() ? models_to_await(options_) : models_to_await(options_, cases, {});
    for (conformance::ModelVersion& wanted : awaited) {
      if (options_.paths.empty()) wanted.model = mapped(own_names, wanted.model);
    }
    OIP_ASSIGN(auto server, connect(access, awaited, options_.skip_missing_models));
    return make_remote_target(std::move(server), {.skips_missing_models = options_.skip_missing_models},
                              cases);
  }

  Status open_reference() {
    const bool exact = options_.tolerance == fixtures::Tolerance();
    if (!options_.oracle && !options_.against.names_a_server()) {
      if (options_.diffs)
        return invalid_argument("name the reference with --against-rest, --against-grpc or --against-model");
      if (!exact) return invalid_argument("a tolerance needs --oracle");
      return {};
    }
    reference_.emplace();
    if (options_.diffs) reference_->use = Reference::Use::kDiff;
    if (!exact) reference_->tolerance = options_.tolerance;
    reference_->migration = migration_;
    run_.add_rerun_flags(comparison_flags(options_));
    OIP_ASSIGN(other_, options_.oracle ? open_oracle() : open_other_server());
    reference_->target = other_.get();
    return {};
  }

  Result<std::unique_ptr<Target>> open_oracle() {
    if (backends::backend_for(*options_.oracle) != backends::kOnnxBackend)
      return invalid_argument("{} is no .onnx file", cite(*options_.oracle));
    OIP_ASSIGN(reference_->oracle, backends::oracle_in_file({*options_.oracle}, options_.runtime));
    if (const Status status = reference_->oracle->file->prepare(); !status.ok())
      return invalid_argument("{}", status.message());
    reference_->wire = Wire::kDirect;
    reference_->sends_individually = true;
    run_.add_rerun_flags({options_.diffs ? "--against-model" : "--oracle", *options_.oracle});
    return host_oracles(run_.access().remote.timeout);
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
    return open_remote(access, cases_of_the_reference_, migration_.reversed().models);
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

  // Chooses the models, and finds a plain request for each.
  Status survey_the_target() {
    OIP_ASSIGN(std::vector<conformance::ModelChoice> choices, choose_models(options_, cases_));
    if (choices.empty() && !options_.all_models) {
      if (reference_) return invalid_argument("name a model with --model");
      choices = {{"echo", true}, {"batched_echo", true}, {"add_sub"}, {"accumulate"}, {"unstack"}};
    }
    std::vector<backends::ModelSpec> own;
    if (!target_->is_third_party()) own = own_models();
    OIP_ASSIGN(const std::unique_ptr<Session> session, target_->open_for_questions(own));
    if (options_.all_models) {
      OIP_ASSIGN(choices,
                 choose_all_models(options_, cases_, session->endpoint(), backends::builtin_models()));
    }
    for (conformance::ModelChoice& choice : choices) {
      if (choice.sample) make_a_whole_sequence(*choice.sample);
    }
    OIP_ASSIGN(conformance::Survey found, conformance::survey(session->endpoint(), choices));
    run_.set_server(found.server);

    // From the plain requests the targets learn whether their servers take binary tensors.
    cases_.clear();
    const bool all_are_ours = !options_.server.names_a_server() && !options_.against.names_a_server();
    for (conformance::ModelUnderTest& tested : found.models) {
      if (tested.is_decoupled()) {
        survey_streams(*session, tested);
      } else if (tested.works_somewhere()) {
        cases_.push_back({.steps = {{.exchanges = {{*tested.plain}}}}});
      }
      ExploredModel& explored =
          models_.emplace_back(ExploredModel{.model = std::move(tested),
                                             .reference = reference_,
                                             .may_crash = options_.allow_crashes || all_are_ours});
      if (const backends::ModelSpec* spec = find_named(own, explored.model.name)) explored.own = *spec;
    }
    copy_cases_for_the_reference();
    return {};
  }

  // A model that was lost in an upgrade must not go unnoticed just because the new index lacks it.
  Status add_models_of_the_reference() {
    OIP_ASSIGN(const std::unique_ptr<Session> session, other_->open_for_questions({}));
    const Result<std::set<std::string>> theirs = ready_models(session->endpoint());
    if (!theirs.ok()) return {};
    for (const std::string& old_name : *theirs) {
      const std::string name = mapped(migration_.models, old_name);
      const auto has_the_name = [&](const ExploredModel& explored) { return explored.model.name == name; };
      if (std::ranges::any_of(models_, has_the_name)) continue;
      models_.push_back({.model = {{name}},
                         .reference = reference_,
                         .obstacle = "only the reference serves it; see --skip-missing-models"});
    }
    return {};
  }

  // Returns a task for each case, and adds a note on each model.
  Result<std::vector<Task>> plan_tasks(Explorer& explorer, std::vector<std::string>& notes) {
    if (Status loss = target_->open_for_questions({}).status(); !loss.ok()) {
      for (const ExploredModel& explored : models_) {
        if (std::optional<Task> task = explorer.task_for_a_fatal_survey(explored, loss))
          return std::vector{*std::move(task)};
      }
      return loss;
    }
    for (ExploredModel& explored : models_) OIP_TRY(prepare_to_explore(explored, *target_));
    if (options_.all_models && other_ && !options_.skip_missing_models)
      OIP_TRY(add_models_of_the_reference());

    std::vector<Task> tasks;
    for (ExploredModel& explored : models_) {
      const std::string model = "model " + cite(explored.model.name);
      std::vector<Task> more = explorer.tasks_for(explored);
      if (explored.obstacle.empty()) {
        notes.push_back(fmt::format("{} is judged {}", model, how_it_is_judged(explored)));
        tasks.insert(tasks.end(), more.begin(), more.end());
        continue;
      }
      notes.push_back(fmt::format("{} cannot be explored: {}", model, explored.obstacle));
      if (!options_.all_models) return invalid_argument("{}", notes.back());
      // These spend nothing, and by coming first they leave the whole budget to the others.
      tasks.insert(tasks.begin(), more.begin(), more.end());
    }
    // The invalid requests are the likeliest to bring a server down.
    std::ranges::stable_partition(
        tasks, [](const Task& task) { return !task.blank.id.ends_with("/invalid/" + task.blank.wire); });
    return tasks;
  }

  Result<int> generate() {
    OIP_TRY(survey_the_target());
    Explorer explorer(*target_, settings_, options_.behaviours.seed,
                      {options_.requests, std::chrono::duration<double>(options_.seconds)},
                      [this] { return run_.tasks_left(); });
    std::vector<std::string> notes{fmt::format("seed {}", options_.behaviours.seed)};
    OIP_ASSIGN(std::vector<Task> tasks, plan_tasks(explorer, notes));
    run_.add_rerun_flags({"--requests", std::to_string(options_.requests)});

    return run_.finish(std::move(tasks), std::bind_front(&Exploration::both_offer, this), std::move(notes));
  }

  const ExploreOptions& options_;
  CheckRun& run_;
  const Migration migration_;
  std::vector<fixtures::Case> cases_;  // These are the fixtures, or the sample and later the plain requests.
  std::vector<fixtures::Case> cases_of_the_reference_;
  RunSettings settings_ = run_.settings();
  std::unique_ptr<Target> target_;
  std::unique_ptr<Target> other_;
  std::optional<Reference> reference_;
  std::list<ExploredModel> models_;
};

// With a mistyped name, a model would be compared with itself.
Status check_models_are_mapped(const Migration& migration, const ExploreOptions& options,
                               std::span<const fixtures::Case> cases) {
  std::set<std::string> used(options.models.begin(), options.models.end());
  for (const fixtures::Case& scenario : cases) {
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) used.insert(exchange.model());
    }
  }
  if (options.paths.empty() && options.models.empty()) return {};
  for (const auto& [old_name, new_name] : migration.models) {
    if (!used.contains(old_name) && !used.contains(new_name))
      return invalid_argument("--model-map names {} and {}, but no request goes to either", cite(old_name),
                              cite(new_name));
  }
  return {};
}

}  // namespace

int explore_command(ExploreOptions options) {
  CheckRun run(options, options.paths.empty());
  fixtures::Suite suite;
  run.add_inputs({options.oracle.value_or("")});
  run.add_inputs(header_files(options.against));
  const auto load = [&] {
    if (options.sample) {
      suite = run.load_sample(*options.sample);
    } else if (!options.paths.empty()) {
      suite = run.load_fixtures(options.paths, /*outlines=*/true);
      if (!options.server.names_a_server()) check_models_can_run(suite.cases, true, suite.diagnostics);
    }
    return suite.diagnostics;
  };
  if (!run.start(kDefaultProbeReplyBytes, load)) return kExitBadInput;
  run.access().flags.command = options.diffs ? "diff" : "explore";
  run.add_rerun_flags(model_flags(options));
  if (options.behaviours.seed == 0) run.add_rerun_flags({"--seed", "0"});
  const Result<Migration> migration = migration_of(options);
  if (!migration.ok()) return run.give_up(migration.status());
  if (const Status status = check_models_are_mapped(*migration, options, suite.cases); !status.ok())
    return run.give_up(status);
  for (std::string& model : options.models) model = mapped(migration->models, model);
  const Result<int> status = Exploration(options, run, std::move(suite.cases), *migration).finish();
  if (!status.ok()) return run.give_up(status.status());
  return *status;
}

}  // namespace oipcheck::harness
