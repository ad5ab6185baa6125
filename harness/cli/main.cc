#include <fcntl.h>
#include <unistd.h>
#include <csignal>
#include <iostream>

#include "harness/backends/worker.h"
#include "harness/cli/completion.h"
#include "harness/cli/flags.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/masking.h"
#include "transport/endpoint/interruption.h"

namespace oipcheck::harness {
namespace {

std::chrono::milliseconds milliseconds_of(double seconds) {
  return std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

int dispatch(int argc, char** argv) {
  CLI::App app("Tests inference servers that speak the Open Inference Protocol, byte for byte.", "oipcheck");
  app.set_version_flag("--version", version_text, "Print the version, and which optional parts are present");
  app.require_subcommand(0, 1);
  const CLI::Option* worker = app.add_flag(kWorkerFlag)->group("");
  RunOptions run_options;
  ConformOptions conform_options;
  ExploreOptions explore_options;
  ExploreOptions diff_options;
  ListOptions list_options;
  LintOptions lint_options;
  MockOptions mock_options;
  RecordOptions record_options;
  ImportOptions import_options;
  const CLI::App* run = add_run(app, run_options);
  const CLI::App* conform = add_conform(app, conform_options);
  const CLI::App* explore = add_explore(app, explore_options);
  const CLI::App* diff = add_diff(app, diff_options);
  const CLI::App* list = add_list(app, list_options);
  const CLI::App* lint = add_lint(app, lint_options);
  const CLI::App* mock = add_mock(app, mock_options);
  const CLI::App* record = add_record(app, record_options);
  const CLI::App* importing = add_import(app, import_options);
  std::string shell;
  const CLI::App* completion = add_completion(app, shell);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (!arguments.empty() && arguments.front() == kCompleteFlag) {
    for (const std::string& offer : completions(app, std::span(arguments).subspan(1)))
      std::cout << offer << '\n';
    return kExitOk;
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitOk : kExitBadInput;
  }
  std::optional<WorkerJob> job;
  if (*worker) {
    const Result<WorkerJob> received = receive_job();
    if (!received.ok()) return fail(kExitBadInput, received.status().message());
    job = *received;
  }
  for (CheckOptions* options : std::initializer_list<CheckOptions*>{&run_options, &conform_options}) {
    options->arguments = arguments;
    options->job = job;
    // A model that hangs is to be stopped before its client gives up, so that the report can say so.
    options->runtime.python.patience = milliseconds_of(0.8 * options->server.timeout_seconds);
  }
  mock_options.runtime.python.patience = milliseconds_of(mock_options.timeout_seconds);
  if (run->parsed()) return run_command(run_options);
  if (conform->parsed()) return conform_command(conform_options);
  if (explore->parsed()) return explore_command(explore_options);
  if (diff->parsed()) return explore_command(diff_options);
  if (list->parsed()) return list_command(list_options);
  if (lint->parsed()) return lint_command(lint_options);
  if (mock->parsed()) return mock_command(mock_options);
  if (record->parsed()) return record_command(record_options);
  if (importing->parsed()) return import_command(import_options);
  if (completion->parsed()) return completion_command(shell);
  std::cerr << app.help();
  return kExitBadInput;
}

int run_program(int argc, char** argv) {
  Secrets& secrets = known_secrets();
  const MaskedStream out(std::cout, secrets, &Secrets::mask_the_certain);
  const MaskedStream errors(std::cerr, secrets, &Secrets::mask);
  // The next file to be opened would take the place of a closed one, and get all that is printed.
  if (fcntl(STDOUT_FILENO, F_GETFD) < 0) return fail(kExitBroken, "standard output is closed");
  int status = kExitBroken;
  try {
    secrets.add_arguments(std::vector<std::string>(argv + 1, argv + argc));
    status = dispatch(argc, argv);
  } catch (const std::exception& error) {
    fail(kExitBroken, fmt::format("internal error: {}", error.what()));
  }
  if (std::cout.flush()) return status;
  return fail(status == kExitOk ? kExitBroken : status, "cannot write to standard output");
}

}  // namespace
}  // namespace oipcheck::harness

int main(int argc, char** argv) {
  // A peer that closes its socket mid-message must not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  const int status = oipcheck::harness::run_program(argc, argv);
  oipcheck::transport::pass_on_interruption();
  return status;
}
