#pragma once

#include "mocks/service/service.h"
#include "transport/clients/client.h"

namespace oipcheck {

// The endpoint of the form `direct`, which enters the engine with no codec or socket. The service must
// outlive it.
std::unique_ptr<Client> make_direct_client(Service& service);

}  // namespace oipcheck
