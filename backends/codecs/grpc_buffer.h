#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <malloc.h>

#include <string>

namespace oipcheck {

// gRPC frees the bytes once it has sent them.
inline grpc::ByteBuffer grpc_buffer_of(std::string bytes) {
  auto* const kept = new std::string(std::move(bytes));
  const grpc::Slice slice(
      kept->data(), kept->size(), [](void* text) { delete static_cast<std::string*>(text); }, kept);
  return {&slice, 1};
}

// A large message comes in many small blocks, which malloc would keep from the system.
inline void release_grpc_buffer(grpc::ByteBuffer& buffer) {
  constexpr std::size_t kLargeBytes = std::size_t{16} << 20;
  const bool large = buffer.Length() > kLargeBytes;
  buffer.Clear();
  if (large) malloc_trim(0);
}

}  // namespace oipcheck
