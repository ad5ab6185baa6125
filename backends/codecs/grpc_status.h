#pragma once

#include <array>
#include <string_view>

#include "backends/tensor/status.h"

// This header names gRPC's status numbers, and maps them to our error classes.
namespace oipcheck {

// A name's index is its status number.
inline constexpr auto kGrpcStatusNames = std::to_array<std::string_view>(
    {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
     "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
     "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"});

// Returns the number as text if it has no name.
std::string grpc_status_name(int status);

int grpc_status_of(Code code);

// Statuses with no class of their own go where gRPC's mapping to HTTP puts them: 4xx or 5xx.
Code code_of_grpc_status(int status);

}  // namespace oipcheck
