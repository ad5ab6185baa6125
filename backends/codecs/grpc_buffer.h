#pragma once

#include <grpcpp/support/byte_buffer.h>
#include <malloc.h>

#include <optional>
#include <string>
#include <vector>

// These helpers keep a large message from being held twice as it enters or leaves gRPC.
namespace oipcheck {

// Gives the memory that malloc has kept back to the system, if the message is large enough for that to
// matter.
inline void trim_memory_for(std::size_t message_bytes) {
  constexpr std::size_t kLargeBytes = std::size_t{16} << 20;
  if (message_bytes > kLargeBytes) malloc_trim(0);
}

// Hands the bytes to gRPC without a copy. It frees them once it has sent them.
inline grpc::ByteBuffer grpc_buffer_of(std::string bytes) {
  // By now the model has freed its copies of the tensors, but malloc may still hold their memory.
  trim_memory_for(bytes.size());
  auto* const kept = new std::string(std::move(bytes));
  const grpc::Slice slice(
      kept->data(), kept->size(), [](void* text) { delete static_cast<std::string*>(text); }, kept);
  return {&slice, 1};
}

// Empties the buffer. A large message comes in many small blocks, which malloc would keep from the system.
inline void release_grpc_buffer(grpc::ByteBuffer& buffer) {
  const std::size_t message_bytes = buffer.Length();
  buffer.Clear();
  trim_memory_for(message_bytes);
}

// Moves a message out of the buffer. Returns nothing if the buffer holds none.
inline std::optional<std::string> take_grpc_bytes(grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return std::nullopt;
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  slices.clear();
  release_grpc_buffer(buffer);
  return bytes;
}

}  // namespace oipcheck
