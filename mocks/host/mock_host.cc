#include "mocks/host/mock_host.h"

#include <iostream>

#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"
#include "mocks/service/inner_requests.h"

namespace oipcheck::mocks {

namespace {

void log_breach(const backends::Breach& breach) {
  const char* const label = breach.harm == backends::Breach::Harm::kNone ? "warning: " : "";
  std::cerr << printable(fmt::format("oipcheck: {}model {} breaks {}: {}", label, cite(breach.model),
                                     breach.rule, breach.text)) +
                   '\n';
}

}  // namespace

MockHost::MockHost(HostOptions options, backends::Device& device)
    : options_(std::move(options)),
      device_(device),
      manager_(std::move(options_.models), options_.model_control,
               options_.service.profile == Profile::kTriton, slot_),
      service_(slot_, std::move(options_.service), &manager_) {
  const auto change_model = [this](const backends::ModelChange& change) {
    if (change.kind == backends::ModelChange::Kind::kLoad) return manager_.load(change.model, change.sent);
    return manager_.unload(change.model, change.with_steps);
  };
  EngineHooks hooks{.on_breach = log_breach, .repeats_breaches = options_.repeats_breaches};
  if (options_.journals_inner_requests)
    hooks.on_inner_call =
        std::bind_front(record_inner_request, std::ref(service_.journal), std::ref(device_));
  slot_.replace(std::make_unique<Engine>(EngineOptions{.clock = clock_,
                                                       .device = device_,
                                                       .hooks = std::move(hooks),
                                                       .limits = options_.limits,
                                                       .change_model = change_model,
                                                       .added_stubs = &service_.added_stubs}));
  notes_ = manager_.start();
}

Status MockHost::listen() {
  OIP_ASSIGN(const auto loaded, slot_.call(&Engine::statistics, "", ""));
  if (loaded.empty() && options_.model_control != ModelControl::kExplicit)
    return invalid_argument("no model can be served");
  options_.rest.unknown_encoding_status = unknown_encoding_status(service_.profile);
  OIP_ASSIGN(rest_, start_rest_server(replay_, options_.rest));
  OIP_ASSIGN(grpc_, start_grpc_server(replay_, options_.grpc));
  if (options_.metrics_port) {
    // As in Triton, this port has no TLS.
    OIP_ASSIGN(metrics_, start_rest_server(metrics_endpoint_,
                                           {.host = options_.rest.host, .port = *options_.metrics_port}));
  }
  return {};
}

void MockHost::drain(const std::function<bool()>& give_up) {
  static_cast<void>(slot_.call([&](Engine& engine) {
    engine.drain();
    while (!engine.is_idle() && !give_up()) {
    }
    return Status();
  }));
}

}  // namespace oipcheck::mocks
