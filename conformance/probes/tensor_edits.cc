#include "conformance/probes/tensor_edits.h"

#include "backends/tensor/element.h"
#include "conformance/probes/edge_values.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

std::optional<std::string> numbers_as(const Tensor& tensor, DataType datatype) {
  if (tensor.datatype == DataType::kBytes) return std::nullopt;
  std::string bytes;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    std::string text;
    append_element_text(tensor.datatype, cursor.next(), text);
    if (!parse_element(datatype, text, bytes).ok()) return std::nullopt;
  }
  return bytes;
}

}  // namespace

Elements elements_of(const Tensor& tensor) {
  Elements elements;
  for (ElementCursor cursor(tensor); !cursor.done();) elements.emplace_back(cursor.next());
  return elements;
}

void set_elements(Tensor& tensor, const Elements& elements) {
  tensor.bytes.clear();
  for (const std::string& element : elements) {
    if (tensor.datatype == DataType::kBytes) store(static_cast<std::uint32_t>(element.size()), tensor.bytes);
    tensor.bytes += element;
  }
}

Tensor select_along(const Tensor& tensor, std::size_t axis, std::span<const std::size_t> places) {
  Tensor selected{tensor.name, tensor.datatype, tensor.shape, "", tensor.parameters, tensor.packed};
  selected.shape[axis] = std::ssize(places);
  // A block is what lies at one place of the axis, for one choice of places on the axes before it.
  const std::size_t block_elements =
      *element_count(Shape(tensor.shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, tensor.shape.end()));
  std::vector<std::string_view> blocks;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    const std::size_t start = cursor.offset();
    for (std::size_t i = 0; i < block_elements; ++i) cursor.next();
    blocks.push_back(std::string_view(tensor.bytes).substr(start, cursor.offset() - start));
  }
  for (std::size_t first = 0; first < blocks.size(); first += tensor.shape[axis]) {
    for (const std::size_t place : places) selected.bytes += blocks[first + place];
  }
  return selected;
}

Tensor converted(const Tensor& tensor, DataType datatype) {
  Tensor other = ordinary_tensor(tensor.name, datatype, tensor.shape);
  other.parameters = tensor.parameters;
  if (std::optional<std::string> bytes = numbers_as(tensor, datatype)) other.bytes = *std::move(bytes);
  return other;
}

Elements edge_elements(DataType datatype, Wire wire) {
  constexpr std::size_t kMaxBytes = 100;
  static const std::vector<EdgeValues> kEdges = edge_values();
  Elements elements;
  for (const EdgeValues& edge : kEdges) {
    if (edge.datatype != datatype) continue;
    for (const std::string& element : edge.elements) {
      if (element.size() > kMaxBytes) continue;
      const Tensor alone{"", datatype, {1}, element};
      if (fixtures::wire_support_for(alone, wire).level != fixtures::WireSupport::Level::kImpossible)
        elements.emplace_back(ElementCursor(alone).next());
    }
  }
  return elements;
}

}  // namespace oipcheck::conformance
