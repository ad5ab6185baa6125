#pragma once

#include "mocks/service/habit.h"

namespace oipcheck {

// Each breaks the rule that its name begins with. Some keep state, so every call makes them afresh.
Habits all_faults();

// Each is odd but legal.
Habits all_quirks();

// The parts of all_faults().
Habits service_faults();
Habits infer_faults();
Habits encoding_faults();

}  // namespace oipcheck
