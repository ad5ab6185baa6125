#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <string>

// The little of Protobuf's wire format that it takes to write a tensor's elements straight into a message.
// Both functions are for length-delimited fields with a number below 16, whose tag is one byte.
namespace oipcheck {

inline constexpr std::uint32_t kLengthDelimited = 2;
inline constexpr std::size_t kMaxVarintBytes = 10;

// Returns the size of a whole field: its tag, its length and its value.
inline std::size_t field_bytes(std::size_t value_bytes) {
  return 1 + google::protobuf::io::CodedOutputStream::VarintSize64(value_bytes) + value_bytes;
}

// Appends a field's tag and length. The caller appends the value.
inline void begin_field(int number, std::size_t value_bytes, std::string& message) {
  std::array<std::uint8_t, 1 + kMaxVarintBytes> head{
      static_cast<std::uint8_t>(number << 3 | kLengthDelimited)};
  const std::uint8_t* const end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value_bytes, &head[1]);
  message.append(reinterpret_cast<const char*>(head.data()), end - head.data());
}

}  // namespace oipcheck
