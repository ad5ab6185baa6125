#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/shared_steps.h"
#include "harness/reports/file_reports.h"
#include "harness/reports/terminal_report.h"
#include "harness/targets/embedded_target.h"
#include "harness/targets/remote_target.h"

namespace oipcheck {
namespace {

// A name that no case uses is a slip that would leave cases skipped, unnoticed.
Result<ModelMap> parse_model_map(const std::vector<std::string>& pairs, std::span<const Case> cases) {
  std::set<std::string_view> used;
  for (const Case& scenario : cases) {
    for (const Step& step : scenario.steps) {
      for (const Exchange& exchange : step.exchanges) used.insert(exchange.model());
    }
  }
  ModelMap map;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos || equals + 1 == pair.size())
      return invalid_argument("--model-map takes OURS=THEIRS, not {}", cite(pair));
    const std::string ours = pair.substr(0, equals);
    if (!map.emplace(ours, pair.substr(equals + 1)).second)
      return invalid_argument("--model-map maps {} twice", cite(ours));
    if (!used.contains(ours))
      std::cerr << fmt::format("oipcheck: note: --model-map names {}, which no case uses\n", cite(ours));
  }
  return map;
}

// An invalid argument is the user's slip; any other error is the machine's.
Result<std::unique_ptr<Target>> make_target(const RunOptions& options, std::span<const Case> cases) {
  const auto timeout =
      std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(options.timeout_seconds));
  if (options.rest || options.grpc) {
    OIP_ASSIGN(const ModelMap model_map, parse_model_map(options.model_map, cases));
    return make_remote_target({options.rest, options.grpc, model_map, timeout}, cases);
  }
  if (!options.model_map.empty()) return invalid_argument("--model-map needs --rest or --grpc");
  OIP_ASSIGN(auto device, open_device(options.device));
  return make_embedded_target(std::move(device), timeout);
}

// Reports get shared, so a password in the URL stays out of them.
std::string without_credentials(std::string url) {
  const std::size_t scheme = url.find("://");
  const std::size_t start = scheme == std::string::npos ? 0 : scheme + 3;
  if (const std::size_t at = url.rfind('@', url.find('/', start)); at != std::string::npos && at >= start)
    url.replace(start, at - start, "***");
  return url;
}

RerunFlags rerun_flags(const RunOptions& options) {
  RerunFlags flags;
  if (options.rest) flags.insert(flags.end(), {"--rest", without_credentials(*options.rest)});
  if (options.grpc) flags.insert(flags.end(), {"--grpc", *options.grpc});
  for (const std::string& pair : options.model_map) flags.insert(flags.end(), {"--model-map", pair});
  if (options.device != kDefaultDevice) flags.insert(flags.end(), {"--device", options.device});
  if (options.timeout_seconds != kDefaultTimeoutSeconds)
    flags.insert(flags.end(), {"--timeout", fmt::format("{}", options.timeout_seconds)});
  return flags;
}

TerminalStyle terminal_style(const RunOptions& options) {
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

Status write_report(const std::optional<std::string>& path, const std::function<std::string()>& render) {
  if (!path) return {};
  std::error_code folder_error;  // Shows below, when the file cannot be opened.
  std::filesystem::create_directories(std::filesystem::path(*path).parent_path(), folder_error);
  std::ofstream file(*path, std::ios::binary);
  if (file << render() << std::flush) return {};
  return unavailable("cannot write {}: {}", *path, std::error_code(errno, std::generic_category()).message());
}

Status write_reports(const RunOptions& options, const RunResult& run) {
  const Status json = write_report(options.json, [&] { return json_report(run, rerun_flags(options)); });
  const Status junit = write_report(options.junit, [&] { return junit_report(run, rerun_flags(options)); });
  return json.ok() ? junit : json;
}

int exit_status_of(const RunResult& run, int skip_exit_code) {
  if (run.error) return fail(kExitBroken, *run.error);
  if (run.count(Verdict::kFailed) > 0) return kExitFailed;
  if (run.count(Verdict::kSkipped) == run.cases.size())
    return fail(skip_exit_code, "nothing ran: every case was skipped");
  return kExitOk;
}

}  // namespace

int run_command(const RunOptions& options) {
  // Finds an unwritable path before the run, and keeps an earlier report from passing for this one's.
  if (const Status status = write_reports(options, {.error = "the run did not start, or did not finish"});
      !status.ok()) {
    return fail(kExitBadInput, status.message());
  }
  Suite suite = load_fixture_paths(options.paths);
  std::vector<KnownFailure> known;
  if (options.known_failures)
    known = load_known_failures({.path = *options.known_failures, .read = read_disk_file}, suite.diagnostics);
  if (print_faults(suite.diagnostics)) return kExitBadInput;

  const auto target = make_target(options, suite.cases);
  if (!target.ok())
    return fail(target.status().code() == Code::kInvalidArgument ? kExitBadInput : kExitBroken,
                target.status().message());
  std::vector<PlannedCase> plan = select_cases(suite.cases, selection_of(options));
  std::erase_if(plan, [&](const PlannedCase& planned) { return !(*target)->offers(planned.wire); });

  TerminalReport terminal(std::cout, terminal_style(options), rerun_flags(options), plan.size());
  RunResult run = run_cases(plan, **target, known, [&](const CaseResult& result) { terminal.add(result); });
  for (const CaseResult& stale : unmatched_known_failures(known, suite.cases))
    terminal.add(run.cases.emplace_back(stale));
  terminal.finish(run);
  if (const Status status = write_reports(options, run); !status.ok())
    return fail(kExitBroken, status.message());
  if (plan.empty())
    return fail(kExitBadInput, "nothing ran: no case matches the filters and the target's wire forms");
  return exit_status_of(run, options.skip_exit_code);
}

}  // namespace oipcheck
