#include <iostream>

#include "backends/memory/cuda_device.h"
#include "backends/tensor/text.h"
#include "fixtures/format/loader.h"
#include "harness/cli/serving_process.h"
#include "harness/cli/shared_steps.h"
#include "mocks/host/mock_host.h"
#include "mocks/routes/control_access.h"
#include "transport/clients/connection_options.h"

namespace oipcheck::harness {
namespace {

mocks::ModelControl model_control_named(std::string_view name) {
  if (name == "open") return mocks::ModelControl::kOpen;
  if (name == "none") return mocks::ModelControl::kNone;
  return mocks::ModelControl::kExplicit;
}

Result<mocks::HostOptions> host_options(const MockOptions& options, mocks::ModelSources models) {
  mocks::HostOptions host{std::move(models), model_control_named(options.model_control), options.limits};
  OIP_ASSIGN(host.service, service_options(options.behaviours));
  host.service.shared_memory.system = options.shared_memory;
  host.service.journal_bytes = options.journal_bytes;
  host.service.journal_credentials = options.journal_credentials;
  host.service.max_request_bytes = options.max_request_bytes;
  host.service.control = {options.allows_control || mocks::is_loopback(options.host), options.allows_control,
                          options.control_hosts};
  OIP_ASSIGN(host.service.trace, mocks::parse_trace_config(options.trace_config));
  host.rest = {options.host, options.rest_port, options.max_request_bytes, options.max_connections};
  OIP_ASSIGN(host.rest.tls.certificate_chain, transport::read_pem(options.tls_cert));
  OIP_ASSIGN(host.rest.tls.key,
             transport::read_pem(options.tls_key.empty() ? options.tls_cert : options.tls_key));
  OIP_ASSIGN(host.rest.tls.client_authorities, transport::read_pem(options.tls_client_ca));
  host.grpc = host.rest;
  host.grpc.port = options.grpc_port;
  host.metrics_port = options.metrics_port;
  host.journals_inner_requests = options.journal_inner;
  // A host of Python models learns of each call's breaches from the log.
  host.repeats_breaches = options.runtime.python.host_socket.has_value();
  return host;
}

// Triton finishes the requests that it has accepted, for up to 30 seconds. A second signal cuts that short.
void drain(mocks::MockHost& host, const sigset_t& stop_signals) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  host.drain([&] {
    const timespec pause{.tv_nsec = 10'000'000};
    return sigtimedwait(&stop_signals, nullptr, &pause) > 0 || std::chrono::steady_clock::now() >= deadline;
  });
}

}  // namespace

int mock_command(const MockOptions& options) {
  if (options.until_eof) exit_at_end_of_input();
  fixtures::Diagnostics diagnostics;
  mocks::ModelSources models = mocks::find_model_sources(options.models, options.runtime, diagnostics);
  fixtures::Suite replayed;
  if (!options.replayed.empty()) replayed = fixtures::load_fixture_paths(options.replayed, options.runtime);
  diagnostics.merge(replayed.diagnostics);
  for (const fixtures::Case& scenario : replayed.cases) {
    if (!mocks::has_seen_replies(scenario))
      diagnostics.insert({scenario.file, scenario.at, "the case has no 'seen' reply to serve"});
    for (const backends::ModelSpec& model : scenario.models) {
      std::erase_if(models.declared,
                    [&](const backends::ModelSpec& other) { return other.name == model.name; });
      models.declared.push_back(model);
    }
  }
  mocks::check_runtimes(models, diagnostics);
  if (print_faults(diagnostics)) return kExitBadInput;
  Result<mocks::HostOptions> settings = host_options(options, std::move(models));
  if (!settings.ok()) return fail(kExitBadInput, settings.status().message());

  settings->replayed = replayed.cases;
  const sigset_t stop_signals = prepare_to_serve();
  const auto device = open_device(options.device);
  if (!device.ok()) return fail(kExitBroken, device.status().message());
  if (options.shared_memory) settings->service.shared_memory.cuda = device->get();
  mocks::MockHost host(*std::move(settings), **device);
  for (const std::string& note : host.notes()) std::cerr << "oipcheck: " << printable(note) << '\n';
  if (const Status status = host.listen(); !status.ok())
    return fail(status.code() == Code::kInvalidArgument ? kExitBadInput : kExitBroken, status.message());
  if (options.metrics_port) std::cerr << "oipcheck: metrics are at " << host.metrics_url() << '\n';
  std::cout << fmt::format("ready rest={} grpc={}\n", host.rest_url(), host.grpc_address()) << std::flush;
  int received = 0;
  sigwait(&stop_signals, &received);
  if (host.service().profile == mocks::Profile::kTriton) drain(host, stop_signals);
  return kExitOk;
}

}  // namespace oipcheck::harness
