#include <iostream>

#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/shared_steps.h"
#include "mocks/behaviours/behaviours.h"

namespace oipcheck::harness {

namespace {

void list_rules(bool of_backends, bool verbose) {
  for (const conformance::Rule& rule : conformance::kRules) {
    if ((rule.scope == conformance::Scope::kBackend) != of_backends) continue;
    std::cout << rule.id;
    if (verbose)
      std::cout << fmt::format("\t{}\t{}\t{}\t{}\t{}", name_of(rule.level), name_of(rule.scope),
                               rule.statement, rule.source, rule.remedy);
    std::cout << '\n';
  }
}

void list_behaviours(const mocks::Behaviours& behaviours, bool verbose) {
  for (const mocks::Behaviour& behaviour : behaviours) {
    std::cout << behaviour.name;
    if (verbose) std::cout << '\t' << behaviour.description;
    std::cout << '\n';
  }
}

}  // namespace

int list_command(const ListOptions& options) {
  if (options.rules) list_rules(false, options.verbose);
  if (options.backend_rules) list_rules(true, options.verbose);
  if (options.faults) list_behaviours(mocks::all_faults(), options.verbose);
  if (options.field_faults) list_behaviours(mocks::field_faults(), options.verbose);
  if (options.quirks) list_behaviours(mocks::all_quirks(), options.verbose);
  if (options.rules || options.backend_rules || options.faults || options.field_faults || options.quirks)
    return kExitOk;

  const fixtures::Suite suite =
      fixtures::load_fixture_paths(options.paths, options.runtime, {.outlines = true});
  if (print_faults(suite.diagnostics)) return kExitBadInput;
  const Selection selection = selection_of(options);
  std::vector<std::string> ids;
  for (const fixtures::Case& scenario : suite.cases) {
    for (const Wire wire : scenario.wires) {
      if (selection.includes(scenario.id_on(wire), wire)) ids.push_back(scenario.id_on(wire));
    }
  }
  if (const auto idle = selection.idle_filter(ids))
    return fail(kExitBadInput, "no case matches --filter " + cite(*idle));
  if (ids.empty()) return fail(kExitBadInput, "no case matches");
  const std::set<std::string> own = selection.shard_of(ids);
  for (const std::string& id : ids) {
    if (own.contains(id)) std::cout << id << '\n';
  }
  return kExitOk;
}

}  // namespace oipcheck::harness
