#include "backends/codecs/json_long_arrays.h"

#include <charconv>
#include <cstring>
#include <future>
#include <utility>

namespace oipcheck {
namespace {

constexpr std::size_t kLongArrayBytes = 2048;
constexpr std::size_t kBytesForTwoThreads = std::size_t{128} << 10;

bool is_decimal_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Reads one JSON number that fits T, and returns its end or null. A comma or a bracket must lie at `end`.
template <typename T>
const char* scan_number(const char* start, const char* end, T& value) {
  const char* const digits = start + (*start == '-' ? 1 : 0);
  const char* next = digits;
  std::uint64_t magnitude = 0;
  for (; is_decimal_digit(*next); ++next) magnitude = magnitude * 10 + (*next - '0');
  if (next == digits || (*digits == '0' && next - digits > 1)) return nullptr;
  if constexpr (std::is_floating_point_v<T>) {
    // from_chars() would take "1.", which JSON does not.
    if (*next == '.' && !is_decimal_digit(next[1])) return nullptr;
    const auto [stop, error] = std::from_chars(start, end, value);
    return error == std::errc() ? stop : nullptr;
  } else {
    if (next - digits > std::numeric_limits<std::int64_t>::digits10) return nullptr;
    const std::int64_t whole = (start == digits ? 1 : -1) * static_cast<std::int64_t>(magnitude);
    value = static_cast<T>(whole);
    return std::in_range<T>(whole) ? next : nullptr;
  }
}

// Appends the elements a block at a time. Returns false for anything odd, or more than `limit` of them.
template <typename T>
bool scan_numbers(std::string_view text, std::size_t limit, std::string& bytes) {
  std::array<T, 1024> block{};
  const char* next = std::to_address(text.begin());
  const char* const end = next + text.size();
  std::size_t filled = 0;
  for (std::size_t count = 0; count < limit; ++count) {
    if (*next == ' ') ++next;
    next = scan_number(next, end, block[filled++]);
    if (next == nullptr) return false;
    if (next == end || filled == block.size()) {
      bytes.append(reinterpret_cast<const char*>(block.data()), filled * sizeof(T));
      filled = 0;
    }
    if (next == end) return true;
    if (*next++ != ',') return false;
  }
  return false;
}

// Gives the second half of a long text to another thread.
template <typename T>
bool scan_all_numbers(std::string_view text, std::size_t count, std::string& bytes) {
  bytes.reserve(count * sizeof(T));
  const std::size_t middle = text.size() < kBytesForTwoThreads ? text.npos : text.find(',', text.size() / 2);
  if (middle == text.npos) return scan_numbers<T>(text, count, bytes);
  std::string rest;
  rest.reserve(count * sizeof(T));
  auto second_half = std::async(scan_numbers<T>, text.substr(middle + 1), count, std::ref(rest));
  const bool first_half = scan_numbers<T>(text.substr(0, middle), count, bytes);
  if (!second_half.get() || !first_half) return false;
  bytes += rest;
  return true;
}

}  // namespace

std::optional<AbridgedJson> AbridgedJson::parse(std::string_view text) {
  if (text.size() < kLongArrayBytes || text.size() > kMaxJsonBytes) return std::nullopt;
  constexpr std::string_view kKey = R"("data":)";
  std::string rest;
  Arrays arrays;
  std::size_t copied = 0;
  for (std::size_t at = text.find(kKey); at != text.npos; at = text.find(kKey, at)) {
    at += kKey.size();
    const std::size_t open = text.find_first_not_of(' ', at);
    if (open == text.npos || text[open] != '[') continue;
    at = text.find(']', open);
    if (at == text.npos) return std::nullopt;
    if (at - open < kLongArrayBytes || (text[open + 1] != '-' && !is_decimal_digit(text[open + 1]))) continue;
    rest += text.substr(copied, open - copied);
    arrays[rest.size()] = text.substr(open + 1, at - open - 1);
    rest += "0 ";
    copied = at + 1;
  }
  if (arrays.empty()) return std::nullopt;
  Result<JsonDocument> document = JsonDocument::parse(rest.append(text.substr(copied)));
  if (!document.ok()) return std::nullopt;
  return AbridgedJson(*std::move(document), std::move(arrays));
}

std::optional<std::string_view> AbridgedJson::take(const JsonValue& value) {
  if (!value.is(JsonValue::Kind::kNumber)) return std::nullopt;
  const auto array = arrays_.extract(document_.offset_of(value));
  if (!array) return std::nullopt;
  return array.mapped();
}

Result<std::string> read_plain_numbers(std::string_view text, DataType datatype, const Shape& shape) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  std::string bytes;
  const auto scan = [&]<typename T>(T) {
    return count <= text.size() && scan_all_numbers<T>(text, count, bytes) &&
           bytes.size() == count * sizeof(T);
  };
  if (datatype == DataType::kFp32 && scan(float{})) return bytes;
  if (datatype == DataType::kFp64 && scan(double{})) return bytes;
  if (is_integer(datatype) && visit_integer(datatype, scan)) return bytes;
  return invalid_argument("the data is not plain");
}

}  // namespace oipcheck
