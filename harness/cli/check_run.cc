#include "harness/cli/check_run.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "backends/codecs/json_writer.h"
#include "backends/system/descriptor.h"
#include "conformance/probes/model_under_test.h"
#include "conformance/probes/survey.h"
#include "harness/backends/worker.h"
#include "harness/cli/sample_file.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/file_reports.h"
#include "harness/reports/masking.h"
#include "harness/reports/saved_failures.h"
#include "harness/reports/saved_outputs.h"
#include "harness/reports/terminal_report.h"
#include "harness/runner/coverage.h"
#include "harness/targets/needs.h"
#include "mocks/repository/model_sources.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

TerminalStyle terminal_style(const CheckOptions& options) {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string_view(value == nullptr ? "" : value);
  };
  const bool terminal = isatty(STDOUT_FILENO) != 0 && variable("TERM") != "dumb";
  return {.colour = terminal && variable("NO_COLOR").empty(),
          .progress = terminal,
          .verbose = options.verbose,
          .copies = options.show_copies};
}

WorkerOptions worker_options_for(const CheckOptions& options, const ServerAccess& access) {
  WorkerOptions worker_options{{"/proc/self/exe", kWorkerFlag},
                               access.remote.timeout,
                               options.strict,
                               options.save_failures.has_value(),
                               options.verbose};
  std::ranges::copy(options.arguments, std::back_inserter(worker_options.worker_command));
  if (options.in_process) worker_options.worker_command.clear();
  return worker_options;
}

void host_libraries(std::vector<Task>& tasks, const WorkerOptions& worker_options) {
  for (Task& task : tasks) {
    if (task.loads_a_library) task.run = std::bind_front(run_hosted, task, std::cref(worker_options));
  }
}

std::vector<std::string> common_flags(const CheckOptions& options) {
  const backends::RuntimeOptions& runtime = options.runtime;
  const BehaviourOptions& behaviours = options.behaviours;
  std::vector<std::string> words;
  for (const auto& [flag, set] : {std::pair("--strict", options.strict),
                                  {"--skip-missing-models", options.skip_missing_models},
                                  {"--allow-reload", options.allow_reload},
                                  {"--allow-shared-memory", options.allow_shared_memory},
                                  {"--allow-crashes", options.allow_crashes},
                                  {"--allow-libraries", runtime.allow_libraries}}) {
    if (set) words.emplace_back(flag);
  }
  const auto add = [&](const char* flag, const std::string& value, std::string_view usual = "") {
    if (value != usual) words.insert(words.end(), {flag, value});
  };
  add("--device", options.device, kDefaultDevice);
  add("--onnx-library", runtime.onnx_library);
  add("--provider", runtime.provider);
  add("--device-id", std::to_string(runtime.device_id), "0");
  add("--engine-cache", runtime.engine_cache);
  add("--calibration-table", runtime.calibration_table);
  add("--python", runtime.python.interpreter);
  add("--profile", behaviours.profile, BehaviourOptions().profile);
  add("--seed", std::to_string(behaviours.seed), "0");
  for (const std::string& library : runtime.libraries) add("--library", library);
  for (const std::string& fault : behaviours.faults) add("--fault", fault);
  for (const std::string& quirk : behaviours.quirks) add("--quirk", quirk);
  return words;
}

// Returns the ids in the file, each of which must be among the chosen ones.
Result<std::set<std::string>> read_case_ids(const std::string& path, const std::set<std::string>& chosen) {
  const Result<std::string> text = read_disk_file(path, kMaxMessageBytes);
  if (!text.ok()) return invalid_argument("--only-cases {}: {}", printable(path), text.status().message());
  std::set<std::string> ids;
  std::istringstream lines(*text);
  for (std::string id; std::getline(lines, id);) {
    if (!chosen.contains(id)) id = std::string(trim(id));
    if (id.empty()) continue;
    if (!chosen.contains(id))
      return invalid_argument("nothing ran: --only-cases names {}, which is no chosen case", cite(id));
    ids.insert(id);
  }
  if (ids.empty()) return invalid_argument("nothing ran: --only-cases names no case");
  return ids;
}

}  // namespace

CheckRun::CheckRun(const CheckOptions& options, bool generates) : options_(options), generates_(generates) {
  const ServerOptions& server = options.server;
  add_inputs({server.cacert, server.cert, server.key, options.runtime.onnx_library,
              options.known_failures.value_or(""), options.write_known_failures.value_or(""),
              options.only_cases.value_or("")});
  add_inputs(header_files(server));
  add_inputs(options.runtime.libraries);
  // A worker's reports and signals are its parent's business.
  if (options.job) return;
  if (options.json) reports_.add("--json", *options.json, json_report);
  if (options.junit) reports_.add("--junit", *options.junit, junit_report);
  if (options.html) reports_.add("--html", *options.html, html_report);
  transport::catch_interruptions();
}

void CheckRun::add_inputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (!path.empty()) inputs_.insert(fixtures::real_path(path));
  }
}

fixtures::Suite CheckRun::load_fixtures(std::span<const std::string> paths, bool outlines) {
  backends::RuntimeOptions runtime = options_.runtime;
  // A worker reads only its own file, which may need the folders that the others came from.
  if (options_.job && !options_.job->file.empty()) {
    runtime = mocks::allowing(paths, runtime);
    paths = {&options_.job->file, 1};
  }
  fixtures::LoadOptions loading{.outlines = outlines};
  for (const auto& path : {options_.known_failures, options_.write_known_failures}) {
    if (path) loading.not_fixtures.push_back(*path);
  }
  fixtures::Suite suite = fixtures::load_fixture_paths(paths, runtime, loading);
  for (const fixtures::Case& scenario : suite.cases) {
    add_secrets_of(scenario, known_secrets());
    for (const backends::ModelSpec* model : libraries_of(scenario, true))
      add_inputs({model->file->facts().path});
  }
  if (!suite.access) return suite;
  inputs_.merge(suite.access->files_used());
  for (const std::string& folder : suite.access->folders_used()) add_rerun_flags({"--allow-files", folder});
  return suite;
}

fixtures::Suite CheckRun::load_sample(const std::string& path) {
  std::optional<fixtures::Suite> body = load_request_body(path);
  if (!body) return load_fixtures({&path, 1});
  add_inputs({path});
  for (const fixtures::Case& scenario : body->cases) add_secrets_of(scenario, known_secrets());
  return *std::move(body);
}

bool CheckRun::start(std::size_t default_max_reply_bytes,
                     const std::function<fixtures::Diagnostics()>& load) {
  // A report is invalidated at once, since loading may be slow. Any other file waits until the inputs are
  // known.
  const Status named_clash = reports_.protect(inputs_);
  const Status early = reports_.invalidate(ReportFiles::Inputs::kUnknown);
  const Result<ServerAccess> access = server_access(options_.server, default_max_reply_bytes);
  if (access.ok()) access_ = *access;
  add_rerun_flags(common_flags(options_));
  fixtures::Diagnostics diagnostics = load();
  read_known_failures(diagnostics);
  const Status clash = reports_.protect(inputs_);
  // This also finds a path that cannot be written before the run has cost any time.
  const Status late = reports_.invalidate(diagnostics.empty() ? ReportFiles::Inputs::kKnown
                                                              : ReportFiles::Inputs::kPartlyKnown);
  for (const Status& status : {named_clash, clash, early, late, access.status()}) {
    if (status.ok()) continue;
    fail(kExitBadInput, status.message());
    return false;
  }
  return !print_faults(diagnostics);
}

void CheckRun::read_known_failures(fixtures::Diagnostics& diagnostics) {
  std::vector<std::string_view> rules(conformance::kRules.size());
  std::ranges::transform(conformance::kRules, rules.begin(), &conformance::Rule::id);
  const auto entries_in = [&](const std::string& path, fixtures::Diagnostics& faults) {
    return fixtures::load_known_failures({.path = path, .read = map_file}, rules, faults);
  };
  if (options_.known_failures) known_ = KnownFailures(entries_in(*options_.known_failures, diagnostics));
  if (!options_.write_known_failures) return;

  const std::string& path = *options_.write_known_failures;
  std::error_code error;
  fixtures::Diagnostics faults;
  const bool is_new = !std::filesystem::exists(path, error) || std::filesystem::file_size(path, error) == 0;
  baseline_.emplace(is_new ? std::vector<fixtures::KnownFailure>() : entries_in(path, faults));
  if (faults.empty()) return;
  diagnostics.insert(
      {path, faults.begin()->at,
       "--write-known-failures replaces only a known-failures file: " + faults.begin()->message});
}

Status CheckRun::write_baseline(const RunResult& run, const CaseIds& ids) const {
  if (!baseline_) return {};
  const std::string& path = *options_.write_known_failures;
  if (run.error || run.count(Verdict::kSkipped) == run.cases.size()) {
    std::cerr << fmt::format("oipcheck: {} was not written, since the run is incomplete\n", printable(path));
    return {};
  }
  const std::vector<fixtures::KnownFailure> entries = baseline_->entries(ids);
  OIP_TRY(replace_file(fixtures::real_path(path), fixtures::write_known_failures(entries)));
  for (const fixtures::KnownFailure& entry : baseline_->dropped_entries(ids))
    std::cerr << fmt::format("oipcheck: dropped the entry for {} ({})\n", printable(entry.pattern),
                             printable(entry.reason));
  std::cerr << fmt::format("oipcheck: {} now has {}; pass it to --known-failures\n", printable(path),
                           count_of(entries.size(), "known failure"));
  return {};
}

void CheckRun::set_server(ServerMetadata server) {
  server_ = std::move(server);
  known_secrets().mask(server_.name);
  known_secrets().mask(server_.version);
}

void CheckRun::add_rerun_flags(const std::vector<std::string>& words) {
  access_.flags.oipcheck.insert(access_.flags.oipcheck.end(), words.begin(), words.end());
}

void CheckRun::ask_for_server(Target& target) {
  if (!options_.save_failures || options_.job) return;
  // A server that is lost is reported by the first case.
  if (const auto session = target.open_for_questions({}); session.ok())
    set_server(conformance::ask_server_metadata((*session)->endpoint()));
}

Status CheckRun::select(std::vector<Task>& tasks, const std::function<bool(Wire)>& target_has,
                        CaseIds& ids) const {
  const Selection selection = selection_of(options_);
  for (const Wire wire : selection.wires) {
    if (!target_has(wire))
      return invalid_argument(
          "nothing ran: --wire names {}, which the target cannot be reached by; see --rest and --grpc",
          name_of(wire));
  }
  std::vector<std::string> matching;
  for (const Task& task : tasks) {
    ids.all.push_back(task.blank.id);
    if (target_has(task.wire) && selection.includes(task.blank.id, task.wire))
      matching.push_back(task.blank.id);
  }
  if (const auto idle = selection.idle_filter(matching))
    return invalid_argument("nothing ran: no case matches --filter {} on the wire forms in use", cite(*idle));
  std::set<std::string> own = selection.shard_of(matching);
  if (options_.only_cases) {
    OIP_ASSIGN(own, read_case_ids(*options_.only_cases, own));
  }
  for (const Task& task : tasks) {
    if (target_has(task.wire) && !own.contains(task.blank.id)) ids.filtered_out.push_back(task.blank.id);
  }
  ids.in_other_shards = matching.size() > own.size();
  std::erase_if(tasks, [&](const Task& task) { return !own.contains(task.blank.id); });
  return {};
}

Status CheckRun::keep_files(CaseResult& result) const {
  const Status outputs = save_outputs(options_.save_outputs.value_or(""), result);
  Status failures;
  if (options_.save_failures)
    failures = save_failures({*options_.save_failures, server_, options_.strict}, result);
  result.outputs.clear();
  result.failures.clear();
  OIP_TRY(outputs);
  return failures;
}

int CheckRun::give_up(const Status& error) {
  // After a signal, any other error is only its consequence.
  Status cause = transport::check_not_interrupted();
  if (cause.ok()) cause = error;
  RunResult run{.error = printable(cause.message())};
  known_secrets().mask(*run.error);
  if (const Status written = reports_.write(run, access_.flags); !written.ok())
    fail(kExitBroken, written.message());
  const bool users_slip = error.code() == Code::kInvalidArgument || error.code() == Code::kNotFound;
  return fail(users_slip ? kExitBadInput : kExitBroken, *run.error);
}

int CheckRun::list(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has) {
  CaseIds ids;
  if (const Status status = select(tasks, target_has, ids); !status.ok()) return give_up(status);
  if (tasks.empty() && !ids.in_other_shards)
    return fail(kExitBadInput, "no case matches the filters and the target's wire forms");
  for (const Task& task : tasks) {
    const CaseResult& blank = task.blank;
    JsonWriter json;
    json.begin_object().key("id").string(blank.id).key("wire").string(blank.wire);
    json.key("file").string(printable(blank.file)).key("line").integer(blank.at.line);
    std::cout << json.end_object().take() << '\n';
  }
  return kExitOk;
}

int CheckRun::finish(std::vector<Task> tasks, const std::function<bool(Wire)>& target_has,
                     std::vector<std::string> notes) {
  if (options_.job) {
    tasks.insert(tasks.end(), preparation_.tasks.begin(), preparation_.tasks.end());
    serve_job(*options_.job, tasks, access_.remote.timeout);
    return kExitOk;
  }
  const WorkerOptions worker_options = worker_options_for(options_, access_);
  host_libraries(tasks, worker_options);
  host_libraries(preparation_.tasks, worker_options);
  CaseIds ids;
  if (const Status status = select(tasks, target_has, ids); !status.ok()) return give_up(status);
  tasks_left_ = tasks.size();
  for (std::string& note : notes) {
    known_secrets().mask(note);
    std::cout << note << '\n';
  }
  if (!notes.empty()) std::cout << '\n' << std::flush;
  TerminalReport terminal(std::cout, terminal_style(options_), access_.flags, tasks.size());
  show_rows_ = std::bind_front(&TerminalReport::show_rows, &terminal);
  if (preparation_.run) {
    if (const Status status = preparation_.run(preparation_.tasks, tasks); !status.ok())
      return give_up(status);
  }
  Status unsaved;
  RunResult run = run_tasks(
      tasks,
      [&](CaseResult& result) {
        --tasks_left_;
        mask(known_secrets(), result);
        if (baseline_) baseline_->add(result);
        known_.apply(result, exhaustive());
        if (const Status status = keep_files(result); !status.ok()) {
          fail(kExitBroken, status.message());
          unsaved = status;
        }
        terminal.add(result);
      },
      options_.jobs);
  run.notes = std::move(notes);
  if (const auto hint = what_flags_would_add(run)) run.notes.push_back(*hint);
  if (run.error) known_secrets().mask(*run.error);
  if (exhaustive()) {
    for (const CaseResult& stale : known_.stale_entries(ids, !run.error))
      terminal.add(run.cases.emplace_back(stale));
  }
  const std::optional<std::string> undecided = why_no_verdict(run);
  if (undecided) run.error = undecided;
  terminal.finish(run);

  if (const Status status = reports_.write(run, access_.flags); !status.ok())
    return fail(kExitBroken, status.message());
  if (const Status status = write_baseline(run, ids); !status.ok())
    return fail(kExitBroken, status.message());
  if (!unsaved.ok()) return kExitBroken;
  if (undecided) return fail(kExitBadInput, *undecided);
  return exit_status_of(run, ids, tasks.size());
}

int CheckRun::exit_status_of(const RunResult& run, const CaseIds& ids, std::size_t task_count) const {
  if (task_count == 0 && !ids.in_other_shards)
    return fail(kExitBadInput, "nothing ran: no case matches the filters and the target's wire forms");
  if (run.server_died) return fail(kExitFailed, *run.error);
  if (run.error) return fail(kExitBroken, *run.error);
  if (run.count(Verdict::kFailed) > 0) return kExitFailed;
  if (task_count > 0 && run.count(Verdict::kSkipped) + run.count(Verdict::kInapplicable) == run.cases.size())
    return fail(options_.skip_exit_code,
                "nothing ran: every case was skipped, or is for another kind of model");
  return kExitOk;
}

}  // namespace oipcheck::harness
