#pragma once

// These functions write the journal as JSON. An empty name stands for every model.

#include "mocks/service/journal.h"

namespace oipcheck::mocks {

std::string report_requests(const Journal& journal, const std::string& model, bool with_entries);
std::string report_calls(const Journal& journal, const std::string& model);

}  // namespace oipcheck::mocks
