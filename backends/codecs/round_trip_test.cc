#include <fmt/format.h>

#include <cmath>
#include <random>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_parse.h"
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

// Each map has one entry at most, since Protobuf writes a map in any order.
TEST(RoundTrip, GrpcMessagesHaveTheBytesThatProtobufWrites) {
  for (std::uint64_t seed = 0; seed < 700; ++seed) {
    SCOPED_TRACE(seed);
    std::vector tensors{random_tensor(seed), random_tensor(seed + 1)};
    tensors[0].parameters = {{"p", true}};
    const InferRequest request{"m", "1", "id", {{"q", 1.5}}, tensors, {{"y", {{"r", true}}}, {"z"}}};
    const InferResponse response{"m", "1", "id", {{"q", 1.5}}, tensors};
    for (const GrpcForm form : {GrpcForm::kRaw, GrpcForm::kTyped}) {
      const std::string reply = *encode_grpc_response(response, form);
      EXPECT_EQ(parse_grpc<inference::ModelInferResponse>(reply)->SerializeAsString(), reply);
      if (form == GrpcForm::kTyped && !std::ranges::all_of(tensors, has_typed_field, &Tensor::datatype))
        continue;
      const std::string call = *encode_grpc_request(request, form);
      EXPECT_EQ(parse_grpc<inference::ModelInferRequest>(call)->SerializeAsString(), call);
      EXPECT_EQ(decode_grpc_request(call)->request, request);
    }
  }
}

TEST(RoundTrip, ATensorThatIsWrittenInBlocksComesBackWhole) {
  constexpr std::int64_t kBlock = 1 << 18;
  for (const std::int64_t count : {kBlock, kBlock + 1, 2 * kBlock + 40'001}) {
    Tensor tensor{"x", DataType::kUint16, {count}};
    for (std::int64_t i = 0; i < count; ++i) store(static_cast<std::uint16_t>(i % 65'521), tensor.bytes);
    const RestBody body = *encode_rest_request({.inputs = {tensor}}, {});
    EXPECT_TRUE(decode_rest_request({body.bytes})->request.inputs.at(0) == tensor) << count;
  }
}

// What `piece` comes to in an array that is long enough for the short cut. A line break rules that out.
std::string read_in_long_array(std::string_view datatype, std::string_view piece, std::size_t before,
                               std::size_t after, char gap) {
  const auto ones = [](std::size_t count, std::string_view form) {
    return fmt::format("{}", fmt::join(std::vector(count, form), ""));
  };
  const auto decoded = decode_rest_request(
      {fmt::format(R"({{"inputs":[{{"name":"x","datatype":"{}","shape":[{}],"data":{}[{}{}{}]}}]}})",
                   datatype, before + 1 + after, gap, ones(before, "1,"), piece, ones(after, ", 1"))});
  return decoded.ok() ? decoded->request.inputs[0].bytes : decoded.status().message();
}

TEST(LongJsonArrays, AreReadAsShortOnesAre) {
  for (const char* datatype : {"INT8", "UINT8", "INT64", "UINT64", "FP32", "FP64", "FP16", "BOOL", "BYTES"}) {
    for (const char* piece : {"0",
                              "-0",
                              "-1",
                              "127",
                              "128",
                              "-129",
                              "256",
                              "01",
                              "-",
                              "",
                              "1,1",
                              "1 ",
                              " 1",
                              "1 1",
                              "+1",
                              "1.",
                              ".5",
                              "1.5",
                              "1.e1",
                              "1e2",
                              "1e",
                              "1E+2",
                              "1e39",
                              "1e-46",
                              "7.038531e-26",
                              "0x1",
                              "inf",
                              "NaN",
                              "null",
                              "true",
                              "\"1\"",
                              "\"]\"",
                              "[1]",
                              "1]",
                              "999999999999999999",
                              "9223372036854775808",
                              "18446744073709551617"}) {
      for (const auto& [before, after] : {std::pair(0, 1024), {1024, 0}}) {
        EXPECT_EQ(read_in_long_array(datatype, piece, before, after, ' '),
                  read_in_long_array(datatype, piece, before, after, '\n'))
            << datatype << " " << piece;
      }
    }
  }
}

TEST(LongJsonArrays, KeepTheirOrderOnTwoThreads) {
  EXPECT_EQ(read_in_long_array("INT8", "-2", 70'000, 5, ' '), std::string(70'000, 1) + "\xfe\1\1\1\1\1");
  EXPECT_THAT(read_in_long_array("INT8", "1,", 70'000, 0, ' '), testing::HasSubstr("invalid JSON"));
}

TEST(LongJsonArrays, AreCheckedWhereNoTensorReadsThem) {
  const std::string body = R"({"inputs":[],"other":{"data":[1)" + std::string(3000, ',') + "]}}";
  EXPECT_FALSE(decode_rest_request({body}).ok());
}

}  // namespace
}  // namespace oipcheck
