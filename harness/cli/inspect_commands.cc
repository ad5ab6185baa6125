#include <iostream>

#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/shared_steps.h"

namespace oipcheck {

int list_command(const ListOptions& options) {
  const Suite suite = load_fixture_paths(options.paths);
  if (print_faults(suite.diagnostics)) return kExitBadInput;
  const std::vector<PlannedCase> plan = select_cases(suite.cases, selection_of(options));
  for (const PlannedCase& planned : plan) std::cout << planned.scenario->id_on(planned.wire) << '\n';
  return plan.empty() ? fail(kExitBadInput, "no case matches") : kExitOk;
}

int lint_command(const std::vector<std::string>& paths) {
  const Suite suite = load_fixture_paths(paths);
  if (print_faults(suite.diagnostics)) return kExitBadInput;
  std::cout << fmt::format("no errors in {} with {}\n", count_of(suite.file_count, "file"),
                           count_of(suite.cases.size(), "case"));
  return kExitOk;
}

}  // namespace oipcheck
