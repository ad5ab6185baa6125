#include "backends/models/signature_model.h"

#include <zlib.h>

#include <random>

#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/text.h"

namespace oipcheck::backends {
namespace {

std::uint64_t mix(std::uint64_t seed, std::string_view bytes) {
  return bytes.empty() ? seed : crc32_z(seed, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Each row has a seed of its own, so that it gets the same answer whatever it is sent with.
std::vector<std::uint64_t> row_seeds(const ModelSpec& spec, const InferRequest& request, std::int64_t rows) {
  std::vector<std::uint64_t> seeds(rows, mix(mix(0, spec.name), spec.version));
  for (const TensorSpec& declared : spec.inputs) {
    const Tensor* input = find_named(request.inputs, declared.name);
    if (input == nullptr || declared.holds_a_shape) continue;
    const std::string_view bytes = input->bytes;
    const std::size_t count = *element_count(input->shape) / seeds.size();
    std::size_t start = 0;
    ElementCursor cursor(*input);
    for (std::uint64_t& seed : seeds) {
      std::size_t end = start + count * element_size(input->datatype);
      for (std::size_t i = 0; input->datatype == DataType::kBytes && i < count; ++i) {
        cursor.next();
        end = cursor.offset();
      }
      seed = mix(seed, bytes.substr(start, end - start));
      start = end;
    }
  }
  return seeds;
}

// A variable size is that of the first input which is variable on the same axis, or else 1.
Shape choose_shape(const ModelSpec& spec, const TensorSpec& output, const InferRequest& request,
                   std::int64_t rows) {
  Shape shape = spec.shape_of(output, rows);
  for (const TensorSpec& declared : spec.inputs) {
    const Tensor* input = find_named(request.inputs, declared.name);
    if (input == nullptr || declared.any_rank ||
        (!output.ragged_source.empty() && output.ragged_source != declared.name))
      continue;
    const Shape allowed = spec.shape_of(declared, rows);
    for (std::size_t axis = 0; axis < std::min(shape.size(), allowed.size()); ++axis) {
      if (shape[axis] == kAnySize && allowed[axis] == kAnySize) shape[axis] = input->shape[axis];
    }
  }
  std::ranges::replace(shape, kAnySize, 1);
  if (output.is_an_alternative(shape)) return shape;
  shape = output.alternatives.front().least;
  if (spec.batched()) shape.at(0) = rows;
  return shape;
}

// Makes values that a client can use as scores, indices or text.
Status append_element(DataType datatype, std::uint64_t draw, std::string& bytes) {
  if (!is_float(datatype)) {
    const std::string digit = std::to_string(draw % (datatype == DataType::kBool ? 2 : 10));
    return parse_element(datatype, datatype == DataType::kBytes ? fmt::format("text{}", draw % 10000) : digit,
                         bytes);
  }
  // The steps are few enough that none rounds up to 1.
  const std::uint64_t steps = element_size(datatype) == 2 ? 1U << 8U : 1U << 24U;
  store_float(datatype, static_cast<double>(draw % steps) / static_cast<double>(steps), bytes);
  return {};
}

Result<Tensor> generate(const TensorSpec& output, Shape shape, std::span<const std::uint64_t> seeds) {
  constexpr std::size_t kMaxElements = std::size_t{1} << 27;
  OIP_ASSIGN(const std::size_t count, element_count(shape));
  if (count > kMaxElements)
    return invalid_argument("output {} would be {}; the limit is {} elements", cite(output.name),
                            format_shape(shape), kMaxElements);
  Tensor tensor{output.name, output.datatype, std::move(shape)};
  for (const std::uint64_t seed : seeds) {
    std::mt19937_64 random(mix(seed, output.name));
    for (std::size_t i = 0; i < count / seeds.size(); ++i)
      OIP_TRY(append_element(output.datatype, random(), tensor.bytes));
  }
  return tensor;
}

}  // namespace

Responses answer_from_signature(const ModelSpec& spec, const InferRequest& request, std::int64_t rows) {
  const std::vector<std::uint64_t> seeds = row_seeds(spec, request, rows);
  InferResponse response;
  for (const TensorSpec& output : spec.outputs) {
    if (!request.outputs.empty() && find_named(request.outputs, output.name) == nullptr) continue;
    auto tensor = generate(output, choose_shape(spec, output, request, rows),
                           std::span(seeds).first(output.holds_a_shape ? 1 : seeds.size()));
    if (!tensor.ok()) return {tensor.status()};
    response.outputs.push_back(*std::move(tensor));
  }
  return {std::move(response)};
}

}  // namespace oipcheck::backends
