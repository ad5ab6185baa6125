#pragma once

#include <chrono>
#include <memory>

#include "backends/memory/device.h"
#include "harness/targets/target.h"
#include "mocks/service/service.h"

namespace oipcheck::harness {

// The mock, in this process. Each session has a fresh engine on a simulated clock; the sockets, on free
// loopback ports, open on first use and stay open.
std::unique_ptr<Target> make_embedded_target(std::unique_ptr<backends::Device> device,
                                             std::chrono::milliseconds timeout,
                                             mocks::ServiceOptions service = {});

}  // namespace oipcheck::harness
