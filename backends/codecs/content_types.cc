#include "backends/codecs/content_types.h"

#include "backends/codecs/base64.h"
#include "backends/codecs/iso_time.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using Conversion = Result<std::string> (*)(std::string_view element);

Result<std::string> require_text(std::string_view element) {
  if (is_utf8(element)) return std::string(element);
  return invalid_argument("{} is not UTF-8", cite(element));
}

Result<std::string> require_no_padding(std::string_view element) {
  if (!element.ends_with('\0')) return std::string(element);
  return invalid_argument("NumPy would drop the NUL at the end of {}", cite(element));
}

Result<Tensor> convert_elements(Tensor tensor, Conversion convert) {
  const std::string source = std::exchange(tensor.bytes, {});
  ElementCursor cursor(DataType::kBytes, source);
  for (std::size_t position = 0; !cursor.done(); ++position) {
    const Result<std::string> element = convert(cursor.next());
    if (!element.ok()) return element.status().within(fmt::format("element {}", position));
    OIP_TRY(append_bytes_element(*element, tensor.bytes));
  }
  return tensor;
}

// A lone string may be a packed array of one.
Result<Tensor> as_array(Tensor tensor) {
  if (tensor.datatype == DataType::kBf16) return invalid_argument("NumPy has no dtype for BF16");
  if (tensor.datatype != DataType::kBytes || tensor.packed || *element_count(tensor.shape) == 1)
    return tensor;
  return convert_elements(std::move(tensor), require_no_padding);
}

// All types but np stand for a flat list.
Result<Tensor> as_list(Tensor tensor, Conversion convert) {
  if (tensor.datatype != DataType::kBytes)
    return invalid_argument("it takes BYTES, not {}", name_of(tensor.datatype));
  if (std::ranges::count(tensor.shape, 1) + 1 < std::ssize(tensor.shape))
    return invalid_argument("it is a flat list, which would lose the shape {}", format_shape(tensor.shape));
  tensor.shape = {static_cast<std::int64_t>(*element_count(tensor.shape))};
  return convert_elements(std::move(tensor), convert);
}

// Only base64 differs between the two directions, so the caller passes its conversion.
Result<Tensor> as_content(ContentType type, Tensor tensor, Conversion base64) {
  if (type == ContentType::kNumpy) return as_array(std::move(tensor));
  if (type == ContentType::kString) return as_list(std::move(tensor), require_text);
  if (type == ContentType::kBase64) return as_list(std::move(tensor), base64);
  return as_list(std::move(tensor), normalize_iso_time);
}

Result<Tensor> convert(ContentType type, Tensor tensor, Conversion base64) {
  Result<Tensor> converted = as_content(type, std::move(tensor), base64);
  OIP_TRY(converted.status().within("content type " + name_of(type)));
  return converted;
}

}  // namespace

std::optional<ContentType> content_type_in(const Parameters& parameters) {
  const auto found = parameters.find(kContentType);
  if (found == parameters.end()) return std::nullopt;
  const auto* name = std::get_if<std::string>(&found->second);
  if (name == nullptr) return std::nullopt;
  const auto* known = std::ranges::find(kContentTypeNames, *name);
  if (known == kContentTypeNames.end()) return std::nullopt;
  return static_cast<ContentType>(known - kContentTypeNames.begin());
}

Result<Tensor> encode_content(ContentType type, Tensor value) {
  OIP_ASSIGN(Tensor tensor,
             convert(type, std::move(value),
                     [](std::string_view bytes) -> Result<std::string> { return to_base64(bytes); }));
  if (tensor.shape.size() < 2) tensor.shape.push_back(1);
  tensor.parameters[kContentType] = name_of(type);
  return tensor;
}

Result<Tensor> decode_content(ContentType type, Tensor tensor) {
  return convert(type, std::move(tensor), from_base64);
}

Tensor joined(const Tensor& packed) {
  std::string elements;
  for (ElementCursor cursor(packed); !cursor.done();) elements += cursor.next();
  Tensor whole{packed.name, DataType::kBytes, {1}};
  store(static_cast<std::uint32_t>(elements.size()), whole.bytes);
  whole.bytes += elements;
  return whole;
}

Status read_elements_into(Tensor& tensor, const std::function<Result<std::string>(const Shape&)>& read) {
  Result<std::string> plain = read(tensor.shape);
  if (plain.ok()) {
    tensor.bytes = *std::move(plain);
    return {};
  }
  if (tensor.datatype != DataType::kBytes || !is_numpy(tensor)) return plain.status();
  // MLServer sends an array of fixed-width strings as a single element, under the array's shape.
  const Result<std::string> whole = read({1});
  const Result<std::size_t> count = element_count(tensor.shape);
  if (!whole.ok() || !count.ok()) return plain.status();
  const std::string_view elements = ElementCursor(DataType::kBytes, *whole).next();
  const std::size_t width = *count == 0 ? 1 : elements.size() / *count;
  if (width == 0 || width * *count != elements.size()) return plain.status();
  for (std::size_t start = 0; start < elements.size(); start += width)
    OIP_TRY(append_bytes_element(elements.substr(start, width), tensor.bytes));
  tensor.packed = true;
  return {};
}

}  // namespace oipcheck
