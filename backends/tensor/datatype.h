#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

// A DataType is one of the protocol's element types. This header names them, and reads and writes their
// bytes.
namespace oipcheck {

static_assert(std::endian::native == std::endian::little, "tensors are held in wire order");

enum class DataType : std::uint8_t {
  kBool,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFp16,
  kFp32,
  kFp64,
  kBytes,
  kBf16,
};

inline constexpr std::array kDataTypes{
    DataType::kBool, DataType::kUint8, DataType::kUint16, DataType::kUint32, DataType::kUint64,
    DataType::kInt8, DataType::kInt16, DataType::kInt32,  DataType::kInt64,  DataType::kFp16,
    DataType::kFp32, DataType::kFp64,  DataType::kBytes,  DataType::kBf16};

// Returns the protocol's name, such as "FP32".
std::string_view name_of(DataType datatype);

// Takes the protocol's exact names only.
std::optional<DataType> parse_datatype(std::string_view name);

// Returns zero for BYTES, whose elements vary in size.
std::size_t element_size(DataType datatype);

bool is_integer(DataType datatype);
bool is_float(DataType datatype);

// Calls `function` with a zero of the C++ type behind an integer datatype.
template <typename Function>
auto visit_integer(DataType datatype, Function function) {
  switch (datatype) {
    // NOLINTNEXTLINE(bugprone-branch-clone): the types differ.
    case DataType::kUint8:
      return function(std::uint8_t{});
    case DataType::kUint16:
      return function(std::uint16_t{});
    case DataType::kUint32:
      return function(std::uint32_t{});
    case DataType::kUint64:
      return function(std::uint64_t{});
    case DataType::kInt8:
      return function(std::int8_t{});
    case DataType::kInt16:
      return function(std::int16_t{});
    case DataType::kInt32:
      return function(std::int32_t{});
    case DataType::kInt64:
      return function(std::int64_t{});
    default:
      throw std::logic_error("not an integer datatype");
  }
}

// Reads the T that `bytes` starts with, at any alignment.
template <typename T>
T load(std::string_view bytes) {
  T value{};
  std::memcpy(&value, std::to_address(bytes.begin()), sizeof value);
  return value;
}

template <typename T>
void store(T value, std::string& bytes) {
  const auto raw = std::bit_cast<std::array<char, sizeof value>>(value);
  bytes.append(raw.data(), raw.size());
}

}  // namespace oipcheck
