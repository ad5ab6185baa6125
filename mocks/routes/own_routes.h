#pragma once

// These are the mock's own REST routes, through which a test reads the journal, adds stubs and faults, and
// resets the mock. They are no part of any protocol.

#include "mocks/service/service.h"

namespace oipcheck::mocks {

inline constexpr std::string_view kOwnRoutes = "/oipcheck/";

RestAnswer route_own_call(Service& service, const RestCall& call);

}  // namespace oipcheck::mocks
