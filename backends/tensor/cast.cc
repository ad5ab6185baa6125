#include "backends/tensor/cast.h"

#include <cmath>
#include <limits>

#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"

namespace oipcheck {
namespace {

// Returns whether the datatype can hold the value.
bool store_exactly(DataType datatype, long double value, std::string& bytes) {
  if (datatype == DataType::kBool) {
    store(value == 1, bytes);
    return value == 0 || value == 1;
  }
  if (is_float(datatype)) {
    store_float(datatype, static_cast<double>(value), bytes);
    return load_float(datatype, std::string_view(bytes).substr(bytes.size() - element_size(datatype))) ==
           value;
  }
  return visit_integer(datatype, [&]<typename T>(T) {
    const bool fits = value >= std::numeric_limits<T>::min() && value <= std::numeric_limits<T>::max() &&
                      value == std::trunc(value);
    if (fits) store(static_cast<T>(value), bytes);
    return fits;
  });
}

// Returns false if a finite value has become infinite.
bool store_rounded(DataType datatype, double value, std::string& bytes) {
  store_float(datatype, value, bytes);
  const double stored =
      load_float(datatype, std::string_view(bytes).substr(bytes.size() - element_size(datatype)));
  return std::isfinite(stored) || !std::isfinite(value);
}

}  // namespace

long double load_number(DataType datatype, std::string_view element) {
  if (is_float(datatype)) return load_float(datatype, element);
  if (datatype == DataType::kBool) return load<std::uint8_t>(element);
  return visit_integer(datatype, [&]<typename T>(T) { return static_cast<long double>(load<T>(element)); });
}

Result<Tensor> cast(Tensor tensor, DataType datatype) {
  const DataType source = tensor.datatype;
  if (source == datatype) return tensor;
  if (source == DataType::kBytes || datatype == DataType::kBytes)
    return invalid_argument("{} cannot be cast to {}", name_of(source), name_of(datatype));
  std::string bytes;
  bytes.reserve(tensor.bytes.size() / element_size(source) * element_size(datatype));
  std::size_t position = 0;
  for (ElementCursor cursor(tensor); !cursor.done(); ++position) {
    const std::string_view element = cursor.next();
    const bool fits = is_float(source) && is_float(datatype)
                          ? store_rounded(datatype, load_float(source, element), bytes)
                          : store_exactly(datatype, load_number(source, element), bytes);
    if (fits) continue;
    std::string text;
    append_element_text(source, element, text);
    return invalid_argument("{} cannot hold the {} value {}, at {}", name_of(datatype), name_of(source), text,
                            format_shape(coordinates_of(position, tensor.shape)));
  }
  tensor.datatype = datatype;
  tensor.bytes = std::move(bytes);
  return tensor;
}

}  // namespace oipcheck
