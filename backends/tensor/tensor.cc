#include "backends/tensor/tensor.h"

#include <cmath>
#include <limits>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

Status check_framing(const Shape& shape, std::string_view bytes) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  std::size_t found = 0;
  for (; !bytes.empty(); ++found) {
    if (bytes.size() < sizeof(std::uint32_t)) {
      return invalid_argument("BYTES element {} is cut off within its 4-byte length", found);
    }
    const std::size_t length = load<std::uint32_t>(bytes);
    bytes.remove_prefix(sizeof(std::uint32_t));
    if (length > bytes.size()) {
      return invalid_argument("BYTES element {} has length {}, with only {} left", found, length,
                              count_of(bytes.size(), "byte"));
    }
    bytes.remove_prefix(length);
  }
  if (found == count) return {};
  return invalid_argument("shape {} needs {}, got {}", format_shape(shape), count_of(count, "element"),
                          found);
}

}  // namespace

std::optional<Parameter> parse_numeric_parameter(std::string_view text) {
  if (const auto value = parse_number<std::int64_t>(text)) return *value;
  if (const auto value = parse_number<std::uint64_t>(text)) return *value;
  if (const auto value = parse_number<double>(text); value && std::isfinite(*value)) return *value;
  return std::nullopt;
}

std::string describe(const Parameter& parameter) {
  if (const auto* text = std::get_if<std::string>(&parameter)) return cite(*text);
  if (const auto* real = std::get_if<double>(&parameter)) return fmt::format("{:#}", *real);
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, parameter);
}

Status check_byte_size(DataType datatype, const Shape& shape, std::size_t size) {
  OIP_ASSIGN(const std::size_t needed, min_byte_size(datatype, shape));
  if (size == needed) return {};
  return invalid_argument("{} {} needs {}, got {}", name_of(datatype), format_shape(shape),
                          count_of(needed, "byte"), size);
}

Status check_layout(DataType datatype, const Shape& shape, std::string_view bytes) {
  if (datatype == DataType::kBytes) return check_framing(shape, bytes);
  OIP_TRY(check_byte_size(datatype, shape, bytes.size()));
  if (datatype != DataType::kBool) return {};
  const std::size_t stray = bytes.find_first_not_of(std::string_view("\0\1", 2));
  if (stray == std::string_view::npos) return {};
  return invalid_argument("BOOL element {} is the byte {}, not 00 or 01",
                          format_shape(coordinates_of(stray, shape)), to_hex(bytes.substr(stray, 1)));
}

Status append_bytes_element(std::string_view element, std::string& bytes) {
  if (element.size() > std::numeric_limits<std::uint32_t>::max()) {
    return invalid_argument("a BYTES element of {} bytes does not fit its 32-bit length", element.size());
  }
  store(static_cast<std::uint32_t>(element.size()), bytes);
  bytes += element;
  return {};
}

}  // namespace oipcheck
