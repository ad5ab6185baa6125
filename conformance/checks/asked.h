#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backends/codecs/calls.h"
#include "backends/codecs/rest_codec.h"
#include "fixtures/format/case.h"

namespace oipcheck {

// What a request asks for, as far as a reply can be held against it.
struct Asked {
  struct Inference {
    std::string id;
    std::vector<std::string> outputs;
    BinaryOutputs binary_outputs;
    bool raw_contents = false;
  };

  Transport transport = Transport::kNone;
  std::optional<Route> route;          // Nothing for a call outside the protocol.
  std::optional<Inference> inference;  // Nothing if the request cannot be read.
};

Asked what_is_asked(const Request& request, Wire wire);

// A health or metadata call.
Request request_for(const Route& route, Transport transport);

}  // namespace oipcheck
