#include "backends/tensor/element.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "backends/tensor/floats.h"
#include "backends/tensor/tensor.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

template <typename T>
Status parse_integer(DataType datatype, std::string_view text, std::string& bytes) {
  std::string_view whole = text;
  if (const auto point = text.find('.');
      point != text.npos && text.find_first_not_of('0', point + 1) == text.npos) {
    whole = text.substr(0, point);
  }
  if (const auto value = parse_number<T>(whole == "-0" ? "0" : whole)) {
    store(*value, bytes);
    return {};
  }
  const std::string_view digits = whole.substr(whole.starts_with('-') ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != digits.npos) {
    return invalid_argument("{} is not an integer", cite(text));
  }
  return invalid_argument("{} is out of range for {} ({} to {})", excerpt(text, 80), name_of(datatype),
                          +std::numeric_limits<T>::min(), +std::numeric_limits<T>::max());
}

template <typename T>
void append_number(T value, std::string& text) {
  std::array<char, 32> buffer{};
  text.append(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr);
}

template <typename T>
void append_float(T value, std::string& text) {
  if (std::isnan(value)) {
    text += "NaN";
  } else if (std::isinf(value)) {
    text += value < 0 ? "-Infinity" : "Infinity";
  } else {
    const std::size_t start = text.size();
    append_number(value, text);
    // Readers take a bare "-0" or a long run of digits for an integer, and lose the sign or overflow.
    if (text.find_first_of(".e", start) == std::string::npos) text += ".0";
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
    append_float(load_float(datatype, element), text);
  } else if (is_integer(datatype)) {
    visit_integer(datatype, [&]<typename T>(T) { append_number(load<T>(element), text); });
  } else {
    text += element[0] != 0 ? "true" : "false";
  }
}

std::string describe_element(DataType datatype, std::string_view element) {
  if (datatype == DataType::kBytes) {
    return fmt::format("{} ({})", cite(element), count_of(element.size(), "byte"));
  }
  std::string text;
  if (datatype == DataType::kFp32) {
    append_float(load<float>(element), text);
  } else {
    append_element_text(datatype, element, text);
  }
  return fmt::format("{} ({})", text, to_hex(element));
}

}  // namespace oipcheck
