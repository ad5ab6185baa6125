#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/messages.h"

// Reads and writes the REST bodies of metadata and errors, and maps HTTP statuses to our error classes.
namespace oipcheck {

std::string encode_rest_metadata(const ServerMetadata& metadata);
std::string encode_rest_metadata(const ModelMetadata& metadata);

// These return whatever can be made out, and leave faults to the checks. A list of tensors comes back empty
// if one of them has an unknown datatype.
ServerMetadata decode_rest_server_metadata(std::string_view body);
ModelMetadata decode_rest_model_metadata(std::string_view body);

std::string encode_rest_error(std::string_view message);

// Returns the `error` member, or the whole body where there is none.
std::string decode_rest_error(std::string_view body);

int http_status_of(Code code);

// `status` must be 400 or more.
Code code_of_http_status(int status);

}  // namespace oipcheck
