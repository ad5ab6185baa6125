#include <fcntl.h>
#include <unistd.h>
#include <csignal>
#include <functional>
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

struct Command {
  std::string name;
  std::function<void()> add_flags;
  std::function<int()> run;
};

// The flags of all commands would take a quarter of the mock's start, so a command that is named gets its
// own.
void add_flags(const std::vector<Command>& commands, const std::vector<std::string>& arguments) {
  const Command* const named = arguments.empty() ? nullptr : find_named(commands, arguments.front());
  for (const Command& command : commands) {
    if (named == nullptr || named == &command) command.add_flags();
  }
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
  std::string shell;
  const std::vector<Command> commands{
      {"run", [&] { add_run(app, run_options); }, [&] { return run_command(run_options); }},
      {"conform", [&] { add_conform(app, conform_options); },
       [&] { return conform_command(conform_options); }},
      {"explore", [&] { add_explore(app, explore_options); },
       [&] { return explore_command(explore_options); }},
      {"diff", [&] { add_diff(app, diff_options); }, [&] { return explore_command(diff_options); }},
      {"list", [&] { add_list(app, list_options); }, [&] { return list_command(list_options); }},
      {"lint", [&] { add_lint(app, lint_options); }, [&] { return lint_command(lint_options); }},
      {"mock", [&] { add_mock(app, mock_options); }, [&] { return mock_command(mock_options); }},
      {"record", [&] { add_record(app, record_options); }, [&] { return record_command(record_options); }},
      {"import", [&] { add_import(app, import_options); }, [&] { return import_command(import_options); }},
      {"completion", [&] { add_completion(app, shell); }, [&] { return completion_command(shell); }},
  };
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  add_flags(commands, arguments);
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
  if (const std::vector<CLI::App*> parsed = app.get_subcommands(); !parsed.empty())
    return find_named(commands, parsed.front()->get_name())->run();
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
