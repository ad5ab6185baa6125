#include <csignal>
#include <iostream>

#include "harness/backends/worker.h"
#include "harness/cli/flags.h"
#include "harness/cli/shared_steps.h"

namespace oipcheck {
namespace {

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
  std::vector<std::string> lint_paths;
  MockOptions mock_options;
  const CLI::App* run = add_run(app, run_options);
  const CLI::App* conform = add_conform(app, conform_options);
  const CLI::App* explore = add_explore(app, explore_options);
  const CLI::App* diff = add_diff(app, diff_options);
  const CLI::App* list = add_list(app, list_options);
  CLI::App* lint = app.add_subcommand("lint", "Check fixtures, model files and Triton model repositories");
  lint->footer("Example: oipcheck lint fixtures model_repository")
      ->add_option("PATH", lint_paths, "Files or folders")
      ->type_name("")
      ->required();
  const CLI::App* mock = add_mock(app, mock_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitOk : kExitBadInput;
  }
  const Result<WorkerJob> job = *worker ? receive_job() : Status();
  if (*worker && !job.ok()) return fail(kExitBadInput, job.status().message());
  for (CheckOptions* options : std::initializer_list<CheckOptions*>{&run_options, &conform_options}) {
    options->arguments.assign(argv + 1, argv + argc);
    if (*worker) options->job = *job;
  }
  if (run->parsed()) return run_command(run_options);
  if (conform->parsed()) return conform_command(conform_options);
  if (explore->parsed()) return explore_command(explore_options);
  if (diff->parsed()) return explore_command(diff_options);
  if (list->parsed()) return list_command(list_options);
  if (lint->parsed()) return lint_command(lint_paths);
  if (mock->parsed()) return mock_command(mock_options);
  std::cerr << app.help();
  return kExitBadInput;
}

}  // namespace
}  // namespace oipcheck

int main(int argc, char** argv) {
  // A peer that closes its socket mid-message must not kill the process.
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return oipcheck::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "oipcheck: internal error: " << error.what() << '\n';
    return oipcheck::kExitBroken;
  }
}
