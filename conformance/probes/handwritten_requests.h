#pragma once

#include <functional>
#include <string>

#include "fixtures/format/case.h"

// Requests that our encoders would not write: valid ones in another spelling, and invalid ones.
namespace oipcheck::conformance {

using JsonEdit = std::function<void(std::string& json)>;

// `wire` is a REST form. The length header follows the edit.
RawRest handwritten_rest(
    const InferRequest& request, Wire wire, const JsonEdit& edit = [](std::string& /*json*/) {});

// Throws if `text` has no `from`.
void replace_first(std::string& text, std::string_view from, std::string_view to);

// The first input claims this datatype and shape, whatever its data.
Request misdeclared(const InferRequest& request, Wire wire, const std::string& datatype, const Shape& shape);

// Every object's members in the opposite order, so that data comes before its shape and datatype.
RawRest with_members_reversed(const InferRequest& request);

RawGrpc with_raw_and_typed_contents(const InferRequest& request);

// The first input has no `contents` message, not even an empty one, and there are no raw contents.
RawGrpc without_contents(const InferRequest& request);

}  // namespace oipcheck::conformance
