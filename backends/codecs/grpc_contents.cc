#include "backends/codecs/grpc_contents.h"

#include <utility>

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/text.h"
#include "oip_core.pb.h"

namespace oipcheck {
namespace {

using Contents = inference::InferTensorContents;

// The field for elements of type T, by name, reader and writer.
template <typename T>
constexpr auto field_for() {
  using std::tuple;
  if constexpr (std::is_same_v<T, bool>) {
    return tuple(
        "bool_contents", [](const Contents& c) { return &c.bool_contents(); }, &Contents::add_bool_contents);
  } else if constexpr (std::is_same_v<T, float>) {
    return tuple(
        "fp32_contents", [](const Contents& c) { return &c.fp32_contents(); }, &Contents::add_fp32_contents);
  } else if constexpr (std::is_same_v<T, double>) {
    return tuple(
        "fp64_contents", [](const Contents& c) { return &c.fp64_contents(); }, &Contents::add_fp64_contents);
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return tuple(
        "int64_contents", [](const Contents& c) { return &c.int64_contents(); },
        &Contents::add_int64_contents);
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return tuple(
        "uint64_contents", [](const Contents& c) { return &c.uint64_contents(); },
        &Contents::add_uint64_contents);
  } else if constexpr (std::is_signed_v<T>) {
    return tuple(
        "int_contents", [](const Contents& c) { return &c.int_contents(); }, &Contents::add_int_contents);
  } else {
    return tuple(
        "uint_contents", [](const Contents& c) { return &c.uint_contents(); }, &Contents::add_uint_contents);
  }
}

// Calls `function` with a zero of the C++ type behind a fixed-size datatype that has a typed field.
template <typename Function>
auto visit_typed(DataType datatype, Function function) {
  if (datatype == DataType::kBool) return function(bool{});
  if (datatype == DataType::kFp32) return function(float{});
  if (datatype == DataType::kFp64) return function(double{});
  return visit_integer(datatype, function);
}

Status check_count(const Contents& contents, std::string_view field, std::size_t found, const Shape& shape) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  if (typed_element_count(contents) != found)
    return invalid_argument("has data outside {}, the field for its datatype", field);
  if (found == count) return {};
  return invalid_argument("shape {} needs {}, got {}", format_shape(shape), count_of(count, "element"),
                          found);
}

template <typename T>
Result<std::string> read_numbers(const Contents& contents, DataType datatype, const Shape& shape) {
  const auto [name, read, write] = field_for<T>();
  const auto& values = *read(contents);
  OIP_TRY(check_count(contents, name, values.size(), shape));
  std::string bytes;
  bytes.reserve(values.size() * sizeof(T));
  for (const auto value : values) {
    if constexpr (sizeof(T) < sizeof value) {
      if (!std::in_range<T>(value)) {
        return invalid_argument("element {}: {} is out of range for {}", bytes.size() / sizeof(T), value,
                                name_of(datatype));
      }
    }
    store(static_cast<T>(value), bytes);
  }
  return bytes;
}

Status only_raw(DataType datatype) {
  return invalid_argument("{} has no typed field; it must travel as raw contents", name_of(datatype));
}

}  // namespace

bool has_typed_field(DataType datatype) { return datatype != DataType::kFp16 && datatype != DataType::kBf16; }

Status write_typed_contents(const Tensor& tensor, Contents& contents) {
  if (!has_typed_field(tensor.datatype)) return only_raw(tensor.datatype);
  ElementCursor cursor(tensor);
  if (tensor.datatype == DataType::kBytes) {
    while (!cursor.done()) contents.add_bytes_contents(std::string(cursor.next()));
    return {};
  }
  visit_typed(tensor.datatype, [&]<typename T>(T) {
    const auto [name, read, write] = field_for<T>();
    while (!cursor.done()) (contents.*write)(load<T>(cursor.next()));
  });
  return {};
}

Result<std::string> read_typed_contents(const Contents& contents, DataType datatype, const Shape& shape) {
  std::string bytes;
  if (!has_typed_field(datatype)) {
    if (check_count(contents, "", 0, shape).ok()) return bytes;
    return only_raw(datatype);
  }
  if (datatype != DataType::kBytes) {
    return visit_typed(datatype, [&]<typename T>(T) { return read_numbers<T>(contents, datatype, shape); });
  }
  OIP_TRY(check_count(contents, "bytes_contents", contents.bytes_contents_size(), shape));
  for (const std::string& element : contents.bytes_contents()) OIP_TRY(append_bytes_element(element, bytes));
  return bytes;
}

std::size_t typed_element_count(const Contents& contents) {
  return std::size_t{0} + contents.bool_contents_size() + contents.int_contents_size() +
         contents.int64_contents_size() + contents.uint_contents_size() + contents.uint64_contents_size() +
         contents.fp32_contents_size() + contents.fp64_contents_size() + contents.bytes_contents_size();
}

}  // namespace oipcheck
