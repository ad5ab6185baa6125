#pragma once

// Any web page can make a browser send a request to loopback, and by pointing a name of its own there it can
// even read the reply. These functions keep such requests from the routes that control the mock.

#include "mocks/service/service.h"

namespace oipcheck::mocks {

// The host is a name or an address, with no port and no brackets.
bool is_loopback(const std::string& host);

Status check_is_no_web_page(const ControlAccess& access, const Headers& headers);

}  // namespace oipcheck::mocks
