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

// One more than the highest GPU that the case names.
int gpus_needed(const Case& scenario);

}  // namespace oipcheck
