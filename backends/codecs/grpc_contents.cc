#include "backends/codecs/grpc_contents.h"

#include <utility>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_wire.h"
#include "backends/tensor/text.h"
#include "oip_core.pb.h"

namespace oipcheck {
namespace {

using Contents = inference::InferTensorContents;

using google::protobuf::io::CodedOutputStream;

// One of the repeated fields of InferTensorContents.
template <typename Value>
struct TypedField {
  using ValueType = Value;

  std::string_view name;
  int number;
  const google::protobuf::RepeatedField<Value>& (Contents::*values)() const;
};

// Returns the field that carries elements of type T.
template <typename T>
constexpr auto field_for() {
  if constexpr (std::is_same_v<T, bool>) {
    return TypedField<T>{"bool_contents", Contents::kBoolContentsFieldNumber, &Contents::bool_contents};
  } else if constexpr (std::is_same_v<T, float>) {
    return TypedField<T>{"fp32_contents", Contents::kFp32ContentsFieldNumber, &Contents::fp32_contents};
  } else if constexpr (std::is_same_v<T, double>) {
    return TypedField<T>{"fp64_contents", Contents::kFp64ContentsFieldNumber, &Contents::fp64_contents};
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return TypedField<T>{"int64_contents", Contents::kInt64ContentsFieldNumber, &Contents::int64_contents};
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    return TypedField<T>{"uint64_contents", Contents::kUint64ContentsFieldNumber, &Contents::uint64_contents};
  } else if constexpr (std::is_signed_v<T>) {
    return TypedField<std::int32_t>{"int_contents", Contents::kIntContentsFieldNumber,
                                    &Contents::int_contents};
  } else {
    return TypedField<std::uint32_t>{"uint_contents", Contents::kUintContentsFieldNumber,
                                     &Contents::uint_contents};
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
  constexpr auto kField = field_for<T>();
  const auto& values = (contents.*kField.values)();
  OIP_TRY(check_count(contents, kField.name, values.size(), shape));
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

// Returns false unless the array is the field for T, and holds `count` values that all fit T.
template <typename T>
bool read_varints(const WireField& array, std::size_t count, std::string& bytes) {
  constexpr auto kField = field_for<T>();
  if (array.number != kField.number || count > array.value.size()) return false;
  bytes.resize(count * sizeof(T));
  auto input = wire_reader(array.value);
  for (std::size_t i = 0; i < count; ++i) {
    std::uint64_t varint = 0;
    if (!input.ReadVarint64(&varint)) return false;
    // Protobuf drops the upper half of a value in a 32-bit field.
    const auto value = static_cast<typename decltype(kField)::ValueType>(varint);
    if (!std::in_range<T>(value)) return false;
    const auto element = static_cast<T>(value);
    std::memcpy(&bytes[i * sizeof(T)], &element, sizeof(T));
  }
  return std::cmp_equal(input.CurrentPosition(), array.value.size());
}

// Protobuf extends the sign of a negative integer to 64 bits, whatever its width.
template <typename T>
std::uint64_t varint_at(std::string_view elements, std::size_t offset) {
  return static_cast<std::uint64_t>(load<T>({&elements[offset], sizeof(T)}));
}

template <typename T>
std::size_t varints_bytes(std::string_view elements) {
  std::size_t size = 0;
  for (std::size_t at = 0; at < elements.size(); at += sizeof(T))
    size += CodedOutputStream::VarintSize64(varint_at<T>(elements, at));
  return size;
}

// `size` is what varints_bytes() returned for these elements.
template <typename T>
void append_varints(std::string_view elements, std::size_t size, std::string& message) {
  const std::size_t start = message.size();
  message.resize(start + size);
  auto* next = reinterpret_cast<std::uint8_t*>(&message[start]);
  for (std::size_t at = 0; at < elements.size(); at += sizeof(T))
    next = CodedOutputStream::WriteVarint64ToArray(varint_at<T>(elements, at), next);
}

// Each BYTES element is a field of its own. Integers are varints, and other elements keep their raw form.
std::size_t encoded_bytes(const Tensor& tensor) {
  if (tensor.datatype == DataType::kBytes) {
    std::size_t size = 0;
    for (ElementCursor cursor(tensor); !cursor.done();) size += field_bytes(cursor.next().size());
    return size;
  }
  if (is_integer(tensor.datatype))
    return visit_integer(tensor.datatype, [&]<typename T>(T) { return varints_bytes<T>(tensor.bytes); });
  return tensor.bytes.size();
}

Status only_raw(DataType datatype) {
  return invalid_argument("{} has no typed field; it must travel as raw contents", name_of(datatype));
}

}  // namespace

bool has_typed_field(DataType datatype) { return datatype != DataType::kFp16 && datatype != DataType::kBf16; }

Result<TypedContentsWriter> TypedContentsWriter::create(const Tensor& tensor) {
  if (!has_typed_field(tensor.datatype)) return only_raw(tensor.datatype);
  return TypedContentsWriter(tensor);
}

TypedContentsWriter::TypedContentsWriter(const Tensor& tensor)
    : tensor_(&tensor), elements_bytes_(encoded_bytes(tensor)) {}

std::size_t TypedContentsWriter::size_bytes() const {
  if (elements_bytes_ == 0 || tensor_->datatype == DataType::kBytes) return elements_bytes_;
  return field_bytes(elements_bytes_);
}

void TypedContentsWriter::append_to(std::string& message) const {
  if (elements_bytes_ == 0) return;  // Protobuf leaves an empty field out.
  const DataType datatype = tensor_->datatype;
  if (datatype == DataType::kBytes) {
    for (ElementCursor cursor(*tensor_); !cursor.done();) {
      const std::string_view element = cursor.next();
      begin_field(Contents::kBytesContentsFieldNumber, element.size(), message);
      message += element;
    }
    return;
  }
  const int number = visit_typed(datatype, []<typename T>(T) { return field_for<T>().number; });
  begin_field(number, elements_bytes_, message);
  if (is_integer(datatype)) {
    visit_integer(datatype,
                  [&]<typename T>(T) { append_varints<T>(tensor_->bytes, elements_bytes_, message); });
  } else {
    message += tensor_->bytes;
  }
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

Result<std::string> read_long_array(const WireField& array, DataType datatype, const Shape& shape) {
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  std::string bytes;
  const auto read = [&]<typename T>(T) { return read_varints<T>(array, count, bytes); };
  if (is_integer(datatype) && visit_integer(datatype, read)) return bytes;
  return invalid_argument("the array does not suit its tensor");
}

std::size_t typed_element_count(const Contents& contents) {
  return std::size_t{0} + contents.bool_contents_size() + contents.int_contents_size() +
         contents.int64_contents_size() + contents.uint_contents_size() + contents.uint64_contents_size() +
         contents.fp32_contents_size() + contents.fp64_contents_size() + contents.bytes_contents_size();
}

}  // namespace oipcheck
