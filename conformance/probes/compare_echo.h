#pragma once

#include <optional>

#include "conformance/checks/finding.h"

namespace oipcheck::conformance {

struct EchoLeeway {
  bool any_order = false;  // The request's order is not the metadata's, so a position proves nothing.
  bool any_shape = false;  // The server chose the shape.
};

// The first input that did not come back unchanged. Outputs pair with inputs by name, else by position: in
// the metadata if it lists them, since a reply may have any order.
std::optional<Finding> compare_echo(const InferRequest& request, const InferResponse& response,
                                    const ModelMetadata& metadata, EchoLeeway leeway);

// The inputs under the names of their outputs in this reply. Nothing unless each has one, and a shape to
// keep.
std::optional<std::vector<Tensor>> expected_echo(const InferRequest& request, const InferResponse& response,
                                                 const ModelMetadata& metadata, EchoLeeway leeway);

}  // namespace oipcheck::conformance
