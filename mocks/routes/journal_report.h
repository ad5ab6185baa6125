#pragma once

// These functions write the journal as JSON.

#include "mocks/service/journal.h"

namespace oipcheck::mocks {

struct JournalQuery {
  std::string model;  // An empty name stands for every model.
  // If this is set, each input of at most so many bytes is given as hex, and a larger one has no values.
  std::optional<std::size_t> max_hex_bytes;
};

std::string report_requests(const Journal& journal, const JournalQuery& query, bool with_entries);
std::string report_calls(const Journal& journal, const JournalQuery& query);

}  // namespace oipcheck::mocks
