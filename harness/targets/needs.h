#pragma once

#include <set>

#include <optional>
#include <string>

#include "fixtures/format/case.h"

// What a case asks of a target.
namespace oipcheck {

// The first thing in the case that only the embedded mock can do.
std::optional<std::string> mock_control_needed(const Case& scenario);

// Those that a server without them would ignore, or speak in another dialect.
std::set<std::string_view> extensions_needed(const Case& scenario);

// The models that run a backend library: oracles, and on the embedded mock the others too.
std::vector<const ModelSpec*> libraries_of(const Case& scenario, bool embedded);

// One more than the highest GPU that the case names.
int gpus_needed(const Case& scenario);

}  // namespace oipcheck
