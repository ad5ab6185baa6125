#include "backends/runtimes/coreml_signature.h"

#include "backends/runtimes/file_kinds.h"

namespace oipcheck::backends {
namespace {

using CoreMl = files::CoreMlModel;
using Features = google::protobuf::RepeatedPtrField<CoreMl::Feature>;

ShapeRange only(const Shape& shape) { return {shape, shape}; }

void add_axis(const CoreMl::Range& sizes, ShapeRange& range) {
  range.least.push_back(sizes.lower_bound());
  range.most.push_back(std::max(sizes.upper_bound(), kAnySize));
}

// Metadata has -1 wherever the alternatives differ.
TensorSpec with_shapes(DataType datatype, const Shape& usual, std::vector<ShapeRange> alternatives) {
  TensorSpec tensor{.datatype = datatype, .dims = alternatives.empty() ? usual : alternatives.front().least};
  for (const ShapeRange& range : alternatives) {
    tensor.any_rank = tensor.any_rank || range.least.size() != tensor.dims.size();
    for (std::size_t axis = 0; axis < std::min(range.least.size(), tensor.dims.size()); ++axis) {
      if (range.least[axis] != tensor.dims[axis] || range.most[axis] != tensor.dims[axis])
        tensor.dims[axis] = kAnySize;
    }
  }
  if (tensor.dims.empty()) return {.datatype = datatype, .dims = {kAnySize}, .any_rank = true};
  tensor.alternatives = std::move(alternatives);
  return tensor;
}

std::optional<TensorSpec> spec_of(const CoreMl::Array& array) {
  static const std::map<int, DataType> kTypes{{65552, DataType::kFp16},
                                              {65568, DataType::kFp32},
                                              {65600, DataType::kFp64},
                                              {131080, DataType::kInt8},
                                              {131104, DataType::kInt32}};
  if (!kTypes.contains(array.data_type())) return std::nullopt;
  std::vector<ShapeRange> alternatives;
  for (const auto& other : array.enumerated().shapes())
    alternatives.push_back(only({other.shape().begin(), other.shape().end()}));
  if (array.ranged().sizes_size() > 0) alternatives.emplace_back();
  for (const CoreMl::Range& sizes : array.ranged().sizes()) add_axis(sizes, alternatives.back());
  return with_shapes(kTypes.at(array.data_type()), {array.shape().begin(), array.shape().end()},
                     std::move(alternatives));
}

// An image's axes are height, width and channels.
TensorSpec spec_of(const CoreMl::Image& image) {
  constexpr int kRgb = 20;
  constexpr int kBgr = 30;
  constexpr int kGreyFloat16 = 40;
  const std::int64_t channels = image.color_space() == kRgb || image.color_space() == kBgr ? 3 : 1;
  std::vector<ShapeRange> alternatives;
  for (const auto& size : image.enumerated().sizes())
    alternatives.push_back(only({size.height(), size.width(), channels}));
  if (image.has_ranged()) {
    ShapeRange& range = alternatives.emplace_back();
    add_axis(image.ranged().height(), range);
    add_axis(image.ranged().width(), range);
    range.least.push_back(channels);
    range.most.push_back(channels);
  }
  return with_shapes(image.color_space() == kGreyFloat16 ? DataType::kFp16 : DataType::kUint8,
                     {image.height(), image.width(), channels}, std::move(alternatives));
}

TensorSpec spec_of(const CoreMl::Sequence& sequence) {
  std::vector<ShapeRange> alternatives;
  if (sequence.size().upper_bound() != 0) add_axis(sequence.size(), alternatives.emplace_back());
  return with_shapes(sequence.has_string_type() ? DataType::kBytes : DataType::kInt64, {kAnySize},
                     std::move(alternatives));
}

std::optional<TensorSpec> spec_of(const CoreMl::Type& type) {
  if (type.has_array()) return spec_of(type.array());
  if (type.has_image()) return spec_of(type.image());
  if (type.has_sequence()) return spec_of(type.sequence());
  if (type.has_int64_type()) return TensorSpec{"", DataType::kInt64, {1}};
  if (type.has_double_type()) return TensorSpec{"", DataType::kFp64, {1}};
  if (type.has_string_type()) return TensorSpec{"", DataType::kBytes, {1}};
  return std::nullopt;
}

// If a model has several functions, the default one is used.
CoreMl::Function function_of(const CoreMl::Description& description) {
  for (const CoreMl::Function& function : description.functions()) {
    if (function.name() == description.default_function_name() || description.default_function_name().empty())
      return function;
  }
  CoreMl::Function function;
  *function.mutable_input() = description.input();
  *function.mutable_output() = description.output();
  *function.mutable_state() = description.state();
  return function;
}

Result<std::vector<TensorSpec>> specs_of(const Features& features, std::vector<TensorSpec>& left_out) {
  std::vector<TensorSpec> tensors;
  for (const CoreMl::Feature& feature : features) {
    std::optional<TensorSpec> tensor = spec_of(feature.type());
    if (!tensor) {
      left_out.push_back({feature.name()});
      continue;
    }
    if (!is_utf8(feature.name()) || std::ranges::min(tensor->dims) < kAnySize)
      return invalid_argument("the description of {} is damaged", cite(feature.name()));
    tensor->name = feature.name();
    tensor->optional = feature.type().is_optional();
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

}  // namespace

Result<ModelFile::Facts> read_coreml_signature(std::string_view file) {
  OIP_ASSIGN(const CoreMl model, parse_coreml(file));
  const CoreMl::Function function = function_of(model.description());
  ModelFile::Facts facts{.computes = false};
  std::vector<TensorSpec> left_out;
  OIP_ASSIGN(facts.signature.inputs, specs_of(function.input(), left_out));
  OIP_ASSIGN(facts.signature.outputs, specs_of(function.output(), left_out));
  for (const CoreMl::Feature& state : function.state()) left_out.push_back({state.name()});
  if (!left_out.empty())
    facts.note =
        fmt::format("; it is served without {}, which the protocol cannot carry", names_of(left_out));
  return facts;
}

}  // namespace oipcheck::backends
