#pragma once

// The flags of each command. The manual's tables of flags are made from these.

#include <CLI/CLI.hpp>

#include "harness/cli/commands.h"

namespace oipcheck::harness {

// Each adds a command, whose flags fill in the options.
CLI::App* add_run(CLI::App& app, RunOptions& options);
CLI::App* add_conform(CLI::App& app, ConformOptions& options);
CLI::App* add_explore(CLI::App& app, ExploreOptions& options);
CLI::App* add_diff(CLI::App& app, ExploreOptions& options);
CLI::App* add_list(CLI::App& app, ListOptions& options);
CLI::App* add_lint(CLI::App& app, LintOptions& options);
CLI::App* add_mock(CLI::App& app, MockOptions& options);
CLI::App* add_record(CLI::App& app, RecordOptions& options);
CLI::App* add_import(CLI::App& app, ImportOptions& options);

}  // namespace oipcheck::harness
