#pragma once

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// The mock's own routes, which are no part of any protocol.
inline constexpr std::string_view kOwnRoutes = "/oipcheck/";

RestAnswer route_own_call(Service& service, const RestCall& call);

}  // namespace oipcheck::mocks
