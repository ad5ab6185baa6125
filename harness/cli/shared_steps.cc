#include "harness/cli/shared_steps.h"

#include <iostream>

#include "backends/memory/cuda_device.h"
#include "backends/memory/simulated_device.h"
#include "backends/tensor/text.h"
#include "harness/targets/needs.h"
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

Result<ServiceOptions> service_options(const HabitOptions& options) {
  OIP_ASSIGN(Habits habits, choose_habits(options.faults, options.quirks));
  return ServiceOptions{std::move(habits), options.seed,
                        options.profile == "triton" ? Profile::kTriton : Profile::kClean};
}

Result<std::unique_ptr<Device>> open_device(std::string_view name) {
  if (name == "sim") return make_simulated_device();
  auto cuda = make_cuda_device();
  if (cuda.ok() || name == "cuda") return cuda;
  std::cerr << "oipcheck: using the simulated device; " << cuda.status().message() << '\n';
  return make_simulated_device();
}

void check_libraries(std::span<const Case> cases, bool embedded, Diagnostics& diagnostics) {
  for (const Case& scenario : cases) {
    for (const ModelSpec* model : libraries_of(scenario, embedded)) {
      if (const Status status = model->file->check_runtime(); !status.ok())
        diagnostics.insert({scenario.file, {}, status.message()});
    }
  }
}

std::vector<InferRequest> valid_requests(std::span<const Case> cases) {
  std::vector<InferRequest> requests;
  for (const Case& scenario : cases) {
    for (const Step& step : scenario.steps) {
      for (const Exchange& exchange : step.exchanges) {
        const auto* request = std::get_if<InferRequest>(&exchange.request);
        if (request != nullptr && !request->inputs.empty() && !exchange.expect.error &&
            exchange.expect.any_of.empty())
          requests.push_back(*request);
      }
    }
  }
  return requests;
}

}  // namespace oipcheck
