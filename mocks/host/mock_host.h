#pragma once

#include "backends/memory/recycling_device.h"
#include "mocks/engine/server.h"
#include "mocks/repository/model_manager.h"
#include "mocks/service/service.h"

namespace oipcheck::mocks {

struct HostOptions {
  ModelSources models;
  ModelControl model_control = ModelControl::kOpen;
  EngineLimits limits;
  ServiceOptions service;
  ListenOptions rest;
  ListenOptions grpc;
};

// An engine on the system's clock behind both transports, serving until it is destroyed.
class MockHost {
 public:
  // The device must outlive the host.
  MockHost(HostOptions options, backends::Device& device);
  MockHost(const MockHost&) = delete;
  MockHost& operator=(const MockHost&) = delete;
  ~MockHost() { slot_.replace(nullptr); }

  // A line for each model that is not served as it stands.
  const std::vector<std::string>& notes() const { return notes_; }

  // An invalid argument if there is nothing to serve.
  Status listen();

  std::string rest_url() const {
    return (options_.rest.tls.enabled() ? "https://" : "http://") + rest_->address();
  }
  std::string grpc_address() const { return grpc_->address(); }
  Service& service() { return service_; }

 private:
  HostOptions options_;
  backends::RecyclingDevice device_;
  SystemClock clock_;
  EngineSlot slot_;
  ModelManager manager_;
  Service service_;
  std::vector<std::string> notes_;
  std::unique_ptr<Server> rest_;
  std::unique_ptr<Server> grpc_;
};

}  // namespace oipcheck::mocks
