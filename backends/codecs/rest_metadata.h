#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/messages.h"

// The REST bodies and statuses other than those of infer.
namespace oipcheck {

std::string encode_rest_metadata(const ServerMetadata& metadata);
std::string encode_rest_metadata(const ModelMetadata& metadata);

// Whatever can be made out; the checks judge the rest. A list of tensors with an unknown datatype is empty.
ServerMetadata decode_rest_server_metadata(std::string_view body);
ModelMetadata decode_rest_model_metadata(std::string_view body);

std::string encode_rest_error(std::string_view message);

// The `error` member, or the whole body where there is none.
std::string decode_rest_error(std::string_view body);

int http_status_of(Code code);

// `status` is 400 or more.
Code code_of_http_status(int status);

}  // namespace oipcheck
