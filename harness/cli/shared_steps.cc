#include "harness/cli/shared_steps.h"

#include <iostream>

#include "backends/memory/cuda_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/tensor/text.h"
#include "mocks/habits/habits.h"

namespace oipcheck {

int fail(int exit_status, std::string_view message) {
  std::cerr << "oipcheck: " << printable(message) << '\n';
  return exit_status;
}

bool print_faults(const Diagnostics& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += diagnostic.text() + '\n';
  if (!diagnostics.empty()) std::cerr << text << count_of(diagnostics.size(), "error") << '\n';
  return !diagnostics.empty();
}

Selection selection_of(const SelectionOptions& options) {
  Selection selection{.filters = options.filters};
  for (const Wire wire : kWires) {
    if (std::ranges::count(options.wires, name_of(wire)) > 0) selection.wires.push_back(wire);
  }
  return selection;
}

// In the order of their lists, whatever that of the flags; a fault has the last word.
Result<Habits> choose_habits(const HabitOptions& options) {
  Habits chosen;
  for (const auto& [kind, names, habits] :
       {std::tuple("quirk", options.quirks, all_quirks()), {"fault", options.faults, all_faults()}}) {
    std::vector<std::string_view> known;
    for (const Habit& habit : habits) {
      known.push_back(habit.name);
      if (std::ranges::count(names, habit.name) > 0) chosen.push_back(habit);
    }
    for (const std::string& name : names) {
      if (std::ranges::count(known, name) == 0)
        return invalid_argument("unknown {0} {1}; did you mean '{2}'? See oipcheck list --{0}s", kind,
                                cite(name), nearest(name, known));
    }
  }
  return chosen;
}

Result<std::unique_ptr<Device>> open_device(std::string_view name) {
  if (name == "sim") return make_simulated_device();
  auto cuda = make_cuda_device();
  if (cuda.ok() || name == "cuda") return cuda;
  std::cerr << "oipcheck: using the simulated device; " << cuda.status().message() << '\n';
  return make_simulated_device();
}

}  // namespace oipcheck
