#include "mocks/engine/classification.h"

#include <cmath>
#include <numeric>

#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"

namespace oipcheck::mocks {
namespace {

// The result holds every 64-bit integer exactly. NaN ranks last.
long double rank_of(DataType datatype, std::string_view element) {
  if (is_integer(datatype))
    return visit_integer(datatype, [&]<typename T>(T) { return static_cast<long double>(load<T>(element)); });
  const double value = load_float(datatype, element);
  return std::isnan(value) ? -HUGE_VAL : value;
}

std::string class_text(DataType datatype, std::string_view element, std::size_t index,
                       std::span<const std::string> labels) {
  std::string text;
  if (is_float(datatype)) {
    text = fmt::format("{:f}", load_float(datatype, element));
  } else {
    append_element_text(datatype, element, text);
  }
  text += fmt::format(":{}", index);
  if (index < labels.size() && !labels[index].empty()) text += ":" + labels[index];
  return text;
}

}  // namespace

Result<Tensor> classify(const Tensor& scores, bool batched, std::size_t count,
                        std::span<const std::string> labels) {
  const DataType datatype = scores.datatype;
  if (!is_integer(datatype) && datatype != DataType::kFp32 && datatype != DataType::kFp64)
    return invalid_argument("output {} is {}, which has no classification", cite(scores.name),
                            name_of(datatype));
  const std::size_t rows = batched ? scores.shape.at(0) : 1;
  const std::size_t width = element_size(datatype);
  const std::size_t classes = scores.bytes.size() / width / rows;
  count = std::min(count, classes);

  Tensor result{scores.name, DataType::kBytes, {static_cast<std::int64_t>(count)}};
  if (batched) result.shape.insert(result.shape.begin(), scores.shape[0]);
  std::vector<std::size_t> order(classes);
  for (std::size_t row = 0; row < rows; ++row) {
    const auto element = [&](std::size_t index) {
      return std::string_view(scores.bytes).substr((row * classes + index) * width, width);
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(
        order, order.begin() + static_cast<std::ptrdiff_t>(count), {},
        [&](std::size_t index) { return std::pair(-rank_of(datatype, element(index)), index); });
    for (const std::size_t index : std::span(order).first(count))
      OIP_TRY(append_bytes_element(class_text(datatype, element(index), index, labels), result.bytes));
  }
  return result;
}

}  // namespace oipcheck::mocks
