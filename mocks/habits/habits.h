#pragma once

#include "mocks/service/habit.h"

namespace oipcheck {

// Each breaks the rule that its name begins with, or else tests a client. Some keep state, so every call
// makes them afresh.
Habits all_faults();

// Those that people have reported of other servers. Most show only on particular inputs.
Habits field_faults();
// Each is odd but legal.
Habits all_quirks();

// A fault is NAME[=VALUE][@WHEN]. They come in the order of their lists, whatever that of the names, and a
// fault has the last word.
Result<Habits> choose_habits(std::span<const std::string> faults, std::span<const std::string> quirks);

// The parts of all_faults().
Habits service_faults();
Habits infer_faults();
Habits encoding_faults();
Habits extension_faults();
Habits client_faults();

// Gives a fault of client_faults() another value than its default.
Status set_value(Habit& fault, std::string_view value);

}  // namespace oipcheck
