#include <cmath>
#include <random>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/npz.h"
#include "backends/codecs/rest_codec.h"
#include "backends/tensor/element.h"
#include "backends/tensor/floats.h"
#include "backends/tensor/testing.h"

namespace oipcheck {
namespace {

// Any that every form can carry.
std::string random_element(DataType datatype, std::mt19937_64& random) {
  std::string bytes;
  if (datatype == DataType::kBytes) {
    constexpr std::array kPieces{"a", "\"", "\\", "\n", "\x7f", "é", "😀"};
    std::string text;
    while (random() % 4 != 0) text += kPieces.at(random() % kPieces.size());
    EXPECT_THAT(append_bytes_element(text, bytes), IsOk());
    return bytes;
  }
  store(datatype == DataType::kBool ? random() % 2 : random(), bytes);
  bytes.resize(element_size(datatype));
  return is_float(datatype) && !std::isfinite(load_float(datatype, bytes)) ? random_element(datatype, random)
                                                                           : bytes;
}

Tensor random_tensor(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Tensor tensor{"x", kDataTypes.at(seed % kDataTypes.size()), Shape(random() % 4)};
  for (std::int64_t& size : tensor.shape) size = static_cast<std::int64_t>(random() % 5);
  for (std::size_t left = *element_count(tensor.shape); left > 0; --left)
    tensor.bytes += random_element(tensor.datatype, random);
  return tensor;
}

RestParts parts_of(const RestBody& body) {
  const std::string_view bytes = body.bytes;
  const std::size_t cut = body.json_length.value_or(bytes.size());
  return {bytes.substr(0, cut), bytes.substr(cut)};
}

TEST(RoundTrip, EveryCodecGivesBackTheTensor) {
  for (std::uint64_t seed = 0; seed < 700; ++seed) {
    SCOPED_TRACE(seed);
    const std::vector tensors{random_tensor(seed)};
    const DataType datatype = tensors[0].datatype;
    const InferRequest request{.model = "m", .inputs = tensors};
    const InferResponse response{.outputs = tensors};
    for (const RestStyle style : {RestStyle(), {.layout = JsonLayout::kNested}, {.binary = true}}) {
      EXPECT_EQ(decode_rest_request(parts_of(*encode_rest_request(request, style)))->request.inputs, tensors);
      EXPECT_EQ(decode_rest_response(parts_of(*encode_rest_response(response, {style.binary})))->outputs,
                tensors);
    }
    for (const GrpcForm form :
         {GrpcForm::kRaw, has_typed_field(datatype) ? GrpcForm::kTyped : GrpcForm::kRaw}) {
      EXPECT_EQ(decode_grpc_request(*encode_grpc_request(request, form))->request.inputs, tensors);
      EXPECT_EQ(decode_grpc_response(*encode_grpc_response(response, form))->outputs, tensors);
    }
    if (datatype == DataType::kBf16) continue;
    EXPECT_EQ(*decode_npz(*encode_npz(tensors), "x"), tensors[0]);
  }
}

}  // namespace
}  // namespace oipcheck
