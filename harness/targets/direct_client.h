#pragma once

#include "mocks/service/service.h"
#include "transport/clients/client.h"

namespace oipcheck::harness {

// The endpoint of the form `direct`, which enters the engine with no codec or socket. The service must
// outlive it.
std::unique_ptr<transport::Client> make_direct_client(mocks::Service& service);

}  // namespace oipcheck::harness
