#pragma once

#include <memory>

#include "backends/memory/recycling_device.h"
#include "mocks/engine/server.h"
#include "mocks/service/service.h"

namespace oipcheck {

// An engine on the system's clock behind both transports, serving until it is destroyed.
class MockHost {
 public:
  // The device must outlive the host.
  static Result<std::unique_ptr<MockHost>> start(std::vector<ModelSpec> models, Habits habits, Device& device,
                                                 const ListenOptions& rest, const ListenOptions& grpc);
  ~MockHost() { slot_.replace(nullptr); }

  std::string rest_url() const { return "http://" + rest_->address(); }
  std::string grpc_address() const { return grpc_->address(); }

 private:
  MockHost(Habits habits, Device& device) : device_(device), service_{slot_, std::move(habits)} {}

  RecyclingDevice device_;
  SystemClock clock_;
  EngineSlot slot_;
  Service service_;
  std::unique_ptr<Server> rest_;
  std::unique_ptr<Server> grpc_;
};

}  // namespace oipcheck
