#pragma once

#include "backends/memory/device.h"
#include "fixtures/format/case.h"
#include "transport/endpoint/reply.h"

// The client's side of shared memory, for fixtures and probes alike.
namespace oipcheck::conformance {

using Sender = std::function<transport::Reply(const Request&)>;

// A region that is registered with a server, under a name of its own, for as long as this lives.
class LentRegion {
 public:
  // `registering` is Action::kSystemRegister or Action::kCudaRegister. The region is the segment from
  // `offset` on.
  LentRegion(Sender send, Transport transport, Action registering, const backends::SharedSegment& segment,
             std::size_t offset);
  LentRegion(const LentRegion&) = delete;
  LentRegion& operator=(const LentRegion&) = delete;
  ~LentRegion();

  const std::string& name() const { return name_; }
  const transport::Reply& registration() const { return registration_; }
  transport::Reply unregister();

 private:
  Sender send_;
  Transport transport_;
  bool cuda_;
  std::string name_;
  transport::Reply registration_;
  bool registered_;
};

struct SharedReply {
  transport::Reply reply;  // Its outputs have their bytes, wherever those went.
  bool registered = true;  // If not, the reply is that of the registration.
};

// The region is in the GPU memory of `cuda`, if that is set. Fails if this machine has no such memory to
// give.
Result<SharedReply> send_through_shared_memory(const Sender& send, Transport transport, InferRequest request,
                                               const fixtures::SharedMemoryUse& use,
                                               backends::Device* cuda = nullptr);

// The reason for a skip. The server may be on another machine, or have the extension switched off.
std::string takes_no_region(const transport::Reply& registration);

}  // namespace oipcheck::conformance
