#pragma once

// In a migration, the new server has other names for models and tensors than the old one. `diff` works in the
// new names throughout, so that a saved failure runs on the new server as it is. Only the reference hears the
// old ones.

#include <map>
#include <set>

#include "conformance/conversation/step_record.h"

namespace oipcheck::harness {

using NameMap = std::map<std::string, std::string, std::less<>>;

// Returns the name itself if the map lacks it.
std::string mapped(const NameMap& names, const std::string& name);

struct Migration {
  // Each of these maps an old name to a new one.
  NameMap models;
  NameMap inputs;
  NameMap outputs;
  std::set<std::string> ignored_outputs;  // These have their new names.

  bool operator==(const Migration&) const = default;
  // It ignores nothing.
  Migration reversed() const;
};

// Renames the request's model and tensors, and takes the ignored outputs out of those that it asks for.
Request migrated(const Migration& migration, Request request);

// Does so with each request of the case. Its expectations stay as they are.
fixtures::Case migrated(const Migration& migration, fixtures::Case scenario);

// Gives the outputs of the reference's replies their new names, and drops the ignored ones.
void migrate_replies(const Migration& migration, conformance::StepRecord& record);

}  // namespace oipcheck::harness
