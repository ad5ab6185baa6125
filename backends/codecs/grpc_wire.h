#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

// This is the little of Protobuf's wire format that it takes to move a tensor's elements in and out of a
// message without a copy in between. It covers only length-delimited fields.
namespace oipcheck {

inline constexpr std::uint32_t kLengthDelimited = 2;
inline constexpr std::size_t kMaxVarintBytes = 10;

// A field of a serialized message.
struct WireField {
  int number = 0;
  std::string_view value;
  std::size_t size_bytes = 0;  // This counts the tag and the length too.
};

// Returns a reader of these bytes, which must be fewer than 2 GiB.
inline google::protobuf::io::CodedInputStream wire_reader(std::string_view bytes) {
  return google::protobuf::io::CodedInputStream(
      reinterpret_cast<const std::uint8_t*>(std::to_address(bytes.begin())), static_cast<int>(bytes.size()));
}

// Removes the first field of a message. Returns nothing if it is cut off or not length-delimited.
inline std::optional<WireField> take_field(std::string_view& message) {
  auto input = wire_reader(message);
  const std::uint32_t tag = input.ReadTag();
  int size = 0;
  if (tag % 8 != kLengthDelimited || !input.ReadVarintSizeAsInt(&size) || !input.Skip(size))
    return std::nullopt;
  const auto end = static_cast<std::size_t>(input.CurrentPosition());
  const WireField field{static_cast<int>(tag / 8), message.substr(end - size, size), end};
  message.remove_prefix(end);
  return field;
}

// Returns the size of a whole field whose number is below 16, so that its tag is one byte.
inline std::size_t field_bytes(std::size_t value_bytes) {
  return 1 + google::protobuf::io::CodedOutputStream::VarintSize64(value_bytes) + value_bytes;
}

// Appends the tag and length of such a field. The caller appends the value.
inline void begin_field(int number, std::size_t value_bytes, std::string& message) {
  std::array<std::uint8_t, 1 + kMaxVarintBytes> head{
      static_cast<std::uint8_t>(number << 3 | kLengthDelimited)};
  const std::uint8_t* const end =
      google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value_bytes, &head[1]);
  message.append(reinterpret_cast<const char*>(head.data()), end - head.data());
}

}  // namespace oipcheck
