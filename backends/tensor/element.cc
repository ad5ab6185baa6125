#include "backends/tensor/element.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/tensor/floats.h"
#include "backends/tensor/tensor.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

// Makes "12" from "1.20e1". Any other text comes back as it is.
std::string without_point_and_exponent(std::string_view text) {
  constexpr std::int64_t kMoreDigitsThanFit = 21;
  const std::size_t mark = std::min(text.find_first_of("eE"), text.size());
  std::string_view power = mark == text.size() ? "0" : text.substr(mark + 1);
  if (power.starts_with('+')) power.remove_prefix(1);
  const auto exponent = parse_number<std::int32_t>(power);
  std::string digits(text.substr(0, mark));
  if (!exponent || digits.find_first_of("0123456789") == std::string::npos) return std::string(text);
  std::int64_t shift = *exponent;
  if (const std::size_t point = digits.find('.'); point != std::string::npos)
    shift -= static_cast<std::int64_t>(digits.erase(point, 1).size() - point);
  if (digits.find_first_not_of('0', digits.starts_with('-') ? 1 : 0) == std::string::npos) return "0";
  for (; shift < 0 && digits.ends_with('0'); ++shift) digits.pop_back();
  return shift < 0 ? std::string(text) : digits.append(std::min(shift, kMoreDigitsThanFit), '0');
}

template <typename T>
Status parse_integer(DataType datatype, std::string_view text, std::string& bytes) {
  std::optional<T> value = parse_number<T>(text);
  const std::string whole = value ? "" : without_point_and_exponent(text);
  if (!value) value = parse_number<T>(whole);
  if (value) {
    store(*value, bytes);
    return {};
  }
  const std::string_view digits = std::string_view(whole).substr(whole.starts_with('-') ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != digits.npos) {
    return invalid_argument("{} is not an integer", cite(text));
  }
  return invalid_argument("{} is out of range for {} ({} to {})", excerpt(text, 80), name_of(datatype),
                          +std::numeric_limits<T>::min(), +std::numeric_limits<T>::max());
}

constexpr std::size_t kMaxNumberBytes = 32;

std::string_view name_of_non_finite(double value) {
  if (std::isnan(value)) return "NaN";
  return value < 0 ? "-Infinity" : "Infinity";
}

template <typename T>
char* write_number(T value, char* start) {
  if constexpr (std::is_integral_v<T>) {
    return fmt::format_to(start, FMT_COMPILE("{}"), value);
  } else {
    if (!std::isfinite(value)) return std::ranges::copy(name_of_non_finite(value), start).out;
    char* const end = fmt::format_to(start, FMT_COMPILE("{}"), value);
    // Readers take a bare "-0" or a long run of digits for an integer, and lose the sign or overflow.
    const bool bare = std::none_of(start, end, [](char letter) { return letter == '.' || letter == 'e'; });
    return bare ? std::ranges::copy(std::string_view(".0"), end).out : end;
  }
}

template <typename T>
void append_number(T value, std::string& text) {
  std::array<char, kMaxNumberBytes> buffer{};
  text.append(buffer.data(), write_number(value, buffer.data()) - buffer.data());
}

// Writes a block at a time, since a string's own checks cost more than a short number.
template <typename Stored, typename Written = Stored>
void append_numbers(std::string_view elements, std::string& text) {
  std::array<char, 4096> block{};
  for (std::size_t at = 0; at < elements.size();) {
    char* next = block.data();
    for (; at < elements.size() && next < &block[block.size() - kMaxNumberBytes]; at += sizeof(Stored)) {
      next = write_number<Written>(load<Stored>({&elements[at], sizeof(Stored)}), next);
      *next++ = ',';
    }
    text.append(block.data(), next - block.data());
  }
}

}  // namespace

Status parse_element(DataType datatype, std::string_view text, std::string& bytes) {
  if (datatype == DataType::kBytes) return append_bytes_element(text, bytes);
  if (is_float(datatype)) return parse_float(datatype, text, bytes);
  if (is_integer(datatype)) {
    return visit_integer(datatype, [&]<typename T>(T) { return parse_integer<T>(datatype, text, bytes); });
  }
  const bool truth = text == "true" || text == "1";
  if (!truth && text != "false" && text != "0")
    return invalid_argument("{} is not true or false", cite(text));
  store(truth, bytes);
  return {};
}

void append_element_text(DataType datatype, std::string_view element, std::string& text) {
  if (is_float(datatype)) {
    append_number(load_float(datatype, element), text);
  } else if (is_integer(datatype)) {
    visit_integer(datatype, [&]<typename T>(T) { append_number(load<T>(element), text); });
  } else {
    text += element[0] != 0 ? "true" : "false";
  }
}

void append_elements_text(DataType datatype, std::string_view elements, std::string& text) {
  if (datatype == DataType::kFp32) {
    append_numbers<float, double>(elements, text);
  } else if (is_integer(datatype)) {
    visit_integer(datatype, [&]<typename T>(T) { append_numbers<T>(elements, text); });
  } else {
    for (ElementCursor cursor(datatype, elements); !cursor.done(); text += ',')
      append_element_text(datatype, cursor.next(), text);
  }
  if (!elements.empty()) text.pop_back();
}

std::string describe_element(DataType datatype, std::string_view element) {
  if (datatype == DataType::kBytes) {
    return fmt::format("{} ({})", cite(element), count_of(element.size(), "byte"));
  }
  std::string text;
  if (datatype == DataType::kFp32) {
    append_number(load<float>(element), text);
  } else {
    append_element_text(datatype, element, text);
  }
  return fmt::format("{} ({})", text, to_hex(element));
}

}  // namespace oipcheck
