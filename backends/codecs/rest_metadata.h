#pragma once

#include <string>
#include <string_view>

#include "backends/tensor/messages.h"

// The REST bodies and statuses other than those of infer.
namespace oipcheck {

std::string encode_rest_metadata(const ServerMetadata& metadata);
std::string encode_rest_metadata(const ModelMetadata& metadata);

// Whether a server-metadata body lists the extension. An unreadable body lists none.
bool lists_extension(std::string_view body, std::string_view extension);

std::string encode_rest_error(std::string_view message);

// The `error` member, or the whole body where there is none.
std::string decode_rest_error(std::string_view body);

int http_status_of(Code code);

// `status` is 400 or more.
Code code_of_http_status(int status);

}  // namespace oipcheck
