#pragma once

// A mock host is the whole mock: an engine on the system's clock behind both transports. It serves until it
// is destroyed.

#include "backends/memory/recycling_device.h"
#include "mocks/engine/server.h"
#include "mocks/repository/model_manager.h"
#include "mocks/routes/metrics_route.h"
#include "mocks/routes/replay.h"
#include "mocks/routes/service_endpoint.h"

namespace oipcheck::mocks {

struct HostOptions {
  ModelSources models;
  ModelControl model_control = ModelControl::kOpen;
  EngineLimits limits;
  ServiceOptions service;
  ListenOptions rest;
  ListenOptions grpc;
  std::span<const fixtures::Case> replayed;  // The replies that these have seen are served first.
  std::optional<int> metrics_port;           // If set, /metrics is also served there.
  bool journals_inner_requests = false;
  bool repeats_breaches = false;  // If false, the log has each breach of a model's only once.
};

class MockHost {
 public:
  // The device must outlive the host.
  MockHost(HostOptions options, backends::Device& device);
  MockHost(const MockHost&) = delete;
  MockHost& operator=(const MockHost&) = delete;
  ~MockHost() { slot_.replace(nullptr); }

  // Returns a line for each model that is not served as it stands.
  const std::vector<std::string>& notes() const { return notes_; }

  // Starts both servers. It fails with an invalid argument if there is nothing to serve.
  Status listen();

  std::string rest_url() const {
    return (options_.rest.tls.enabled() ? "https://" : "http://") + rest_->address();
  }
  std::string grpc_address() const { return grpc_->address(); }
  // It is empty unless there is a port for metrics.
  std::string metrics_url() const { return metrics_ ? "http://" + metrics_->address() + "/metrics" : ""; }
  // Refuses inference from now on, and returns once the accepted requests are answered or `give_up` says
  // so. That function is to wait a little.
  void drain(const std::function<bool()>& give_up);
  std::vector<ModelManager::Absence> absences() const { return manager_.absences(); }

  Service& service() { return service_; }

 private:
  HostOptions options_;
  backends::RecyclingDevice device_;
  SystemClock clock_;
  EngineSlot slot_;
  ModelManager manager_;
  Service service_;
  ServiceEndpoint endpoint_{service_};
  Replay replay_{endpoint_, options_.replayed};
  MetricsOnly metrics_endpoint_{endpoint_};
  std::vector<std::string> notes_;
  std::unique_ptr<Server> rest_;
  std::unique_ptr<Server> grpc_;
  std::unique_ptr<Server> metrics_;
};

}  // namespace oipcheck::mocks
