#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <malloc.h>

#include <string>

// Helpers that keep a large message from being held twice as it enters or leaves gRPC.
namespace oipcheck {

// Hands the bytes to gRPC without a copy. It frees them once it has sent them.
inline grpc::ByteBuffer grpc_buffer_of(std::string bytes) {
  auto* const kept = new std::string(std::move(bytes));
  const grpc::Slice slice(
      kept->data(), kept->size(), [](void* text) { delete static_cast<std::string*>(text); }, kept);
  return {&slice, 1};
}

// Empties the buffer. A large message comes in many small blocks, which malloc would keep from the system.
inline void release_grpc_buffer(grpc::ByteBuffer& buffer) {
  constexpr std::size_t kLargeBytes = std::size_t{16} << 20;
  const bool large = buffer.Length() > kLargeBytes;
  buffer.Clear();
  if (large) malloc_trim(0);
}

}  // namespace oipcheck
