#include <csignal>
#include <iostream>

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/shared_steps.h"
#include "mocks/host/mock_host.h"

namespace oipcheck {
namespace {

std::vector<ModelSpec> load_models(const std::vector<std::string>& paths, Diagnostics& diagnostics) {
  if (paths.empty()) return builtin_models();
  Suite suite = load_fixture_paths(paths);
  diagnostics = std::move(suite.diagnostics);
  std::vector<ModelSpec> models;
  std::map<std::string, std::string> files;
  for (DeclaredModel& model : suite.models) {
    if (const auto [first, fresh] = files.emplace(model.spec.name, model.file); !fresh) {
      diagnostics.insert(
          {model.file,
           {},
           fmt::format("model {} is also declared in {}", cite(model.spec.name), printable(first->second))});
    }
    models.push_back(std::move(model.spec));
  }
  if (models.empty() && diagnostics.empty())
    diagnostics.insert({paths.front(), {}, "no 'models' are declared here"});
  return models;
}

// Call before any thread starts, so that all inherit the mask and sigwait() alone gets these signals.
sigset_t block_stop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

}  // namespace

int mock_command(const MockOptions& options) {
  Diagnostics diagnostics;
  std::vector<ModelSpec> models = load_models(options.models, diagnostics);
  if (print_faults(diagnostics)) return kExitBadInput;
  Result<Habits> habits = choose_habits(options.habits);
  if (!habits.ok()) return fail(kExitBadInput, habits.status().message());
  const sigset_t stop_signals = block_stop_signals();
  const auto device = open_device(options.device);
  if (!device.ok()) return fail(kExitBroken, device.status().message());

  const auto host = MockHost::start(std::move(models), *std::move(habits), **device,
                                    {options.host, options.rest_port, options.max_request_bytes},
                                    {options.host, options.grpc_port, options.max_request_bytes});
  if (!host.ok()) return fail(kExitBroken, host.status().message());
  std::cout << fmt::format("ready rest={} grpc={}\n", (*host)->rest_url(), (*host)->grpc_address())
            << std::flush;

  int received = 0;
  sigwait(&stop_signals, &received);
  return kExitOk;
}

}  // namespace oipcheck
