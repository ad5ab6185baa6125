#include "harness/cli/comparison_flags.h"

#include "backends/tensor/text.h"
#include "harness/cli/shared_steps.h"

namespace oipcheck::harness {
namespace {

// The reference is asked under the old names, so each new one must lead back to one.
Result<NameMap> parse_renaming(std::string_view flag, const std::vector<std::string>& pairs) {
  OIP_ASSIGN(const NameMap map, parse_name_map(flag, "OLD=NEW", pairs));
  std::set<std::string_view> new_names;
  for (const auto& [old_name, new_name] : map) {
    if (!new_names.insert(new_name).second)
      return invalid_argument("{} maps two names to {}", flag, cite(new_name));
  }
  return map;
}

}  // namespace

Result<Migration> migration_of(const ExploreOptions& options) {
  Migration migration;
  OIP_ASSIGN(migration.models, parse_renaming("--model-map", options.model_map));
  OIP_ASSIGN(migration.inputs, parse_renaming("--input-map", options.input_map));
  OIP_ASSIGN(migration.outputs, parse_renaming("--output-map", options.output_map));
  for (const std::string& name : options.ignored_outputs) {
    if (!is_utf8(name)) return invalid_argument("--ignore-output {} is not a name", cite(name));
    migration.ignored_outputs.insert(mapped(migration.outputs, name));
  }
  return migration;
}

std::vector<std::string> comparison_flags(const ExploreOptions& options) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const auto& value) {
    if (value) words.insert(words.end(), {flag, fmt::format("{}", *value)});
  };
  const fixtures::Tolerance& tolerance = options.tolerance;
  add("--abs", tolerance.abs);
  add("--rel", tolerance.rel);
  add("--ulp", tolerance.ulp);
  add("--cosine", tolerance.cosine);
  add("--top-k", tolerance.top_k);
  add("--share", tolerance.share);
  for (const auto& [flag, values] : {std::pair("--model-map", &options.model_map),
                                     {"--input-map", &options.input_map},
                                     {"--output-map", &options.output_map},
                                     {"--ignore-output", &options.ignored_outputs}}) {
    for (const std::string& value : *values) words.insert(words.end(), {flag, value});
  }
  return words;
}

}  // namespace oipcheck::harness
