#pragma once

#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

// Each breaks the rule that its name begins with, or else tests a client. Some keep state, so every call
// makes them afresh.
Behaviours all_faults();

// Those that people have reported of other servers. Most show only on particular inputs.
Behaviours field_faults();
// Each is odd but legal.
Behaviours all_quirks();

// A fault is NAME[=VALUE][@WHEN].
Result<Behaviour> parse_fault(std::string_view text);

// They come in the order of their lists, whatever that of the names, and a
// fault has the last word.
Result<Behaviours> choose_behaviours(std::span<const std::string> faults,
                                     std::span<const std::string> quirks);

// The parts of all_faults().
Behaviours service_faults();
Behaviours infer_faults();
Behaviours encoding_faults();
Behaviours extension_faults();
Behaviours relation_faults();
Behaviours stream_faults();
Behaviours http_faults();
Behaviours generate_faults();
Behaviours client_faults();

// These are parts of all_quirks().
Behaviours model_quirks();
Behaviours stream_quirks();

// Gives a fault of client_faults() another value than its default.
Status set_value(Behaviour& fault, std::string_view value);

}  // namespace oipcheck::mocks
