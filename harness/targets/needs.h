#pragma once

#include <optional>
#include <string>

#include "fixtures/format/case.h"

// What a case asks of a target.
namespace oipcheck {

// The first thing in the case that only the embedded mock can do.
std::optional<std::string> mock_control_needed(const Case& scenario);

// One more than the highest GPU that the case names.
int gpus_needed(const Case& scenario);

}  // namespace oipcheck
