#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/codecs/npy.h"
#include "backends/codecs/rest_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/testing.h"

namespace oipcheck {
namespace {

using enum DataType;
using namespace std::string_literals;
using testing::ElementsAre;

InferRequest sample_request() { return {.model = "m", .inputs = {{"x", kInt16, {2, 1}, hex("0100 feff")}}}; }

Result<InferResponse> decode_outputs(const std::string& outputs, const std::string& binary = "") {
  return decode_rest_response({R"({"model_name":"m","outputs":[)" + outputs + "]}", binary});
}

TEST(Json, RefusesWhatRapidJsonWouldLetThrough) {
  for (const std::string& text : {"[Inf]"s, "[-NaN]"s, "[NaN.5]"s, "[NInf]"s, "{}\0x"s, R"(["\udc00"])"s,
                                  "[\"\xff\"]"s, R"({"a":1,"a":1})"s}) {
    EXPECT_THAT(JsonDocument::parse(text), FailsWith("invalid JSON")) << text;
  }
}

TEST(Json, RefusesBadSyntax) {
  for (const char* text : {"", "[01]", "[1.2.3]", "[1.]", "[-]", "[1,]", "tru", "{} {}", "[\"a\nb\"]"}) {
    EXPECT_THAT(JsonDocument::parse(text), FailsWith("invalid JSON")) << text;
  }
}

TEST(Json, LimitsNesting) {
  EXPECT_THAT(JsonDocument::parse(std::string(100, '[') + std::string(100, ']')), IsOk());
  EXPECT_THAT(JsonDocument::parse(std::string(1'000'000, '[')), FailsWith("deeper than 100"));
}

TEST(RestCodec, WritesFlatAndNestedJson) {
  EXPECT_EQ(encode_rest_request(sample_request(), {})->bytes,
            R"({"inputs":[{"name":"x","datatype":"INT16","shape":[2,1],"data":[1,-2]}]})");
  EXPECT_EQ(encode_rest_request(sample_request(), {.layout = JsonLayout::kNested})->bytes,
            R"({"inputs":[{"name":"x","datatype":"INT16","shape":[2,1],"data":[[1],[-2]]}]})");
}

TEST(RestCodec, WritesBinaryTensorsAfterTheJson) {
  InferRequest request = sample_request();
  request.outputs = {{"y"}};
  const std::string json =
      R"({"inputs":[{"name":"x","datatype":"INT16","shape":[2,1],"parameters":{"binary_data_size":4}}],)"
      R"("outputs":[{"name":"y","parameters":{"binary_data":true}}]})";
  const RestBody body = *encode_rest_request(request, {.binary = true});
  EXPECT_EQ(body.bytes, json + hex("0100 feff"));
  EXPECT_EQ(body.json_length, json.size());
}

TEST(RestCodec, ParametersKeepTheirTypes) {
  const InferRequest request{
      .id = "\"\n",
      .parameters = {{"b", true}, {"d", 2.0}, {"i", std::int64_t{-2}}, {"s", "2"s}, {"u", UINT64_MAX}}};
  const std::string json =
      R"({"id":"\"\n","parameters":{"b":true,"d":2.0,"i":-2,"s":"2","u":18446744073709551615},"inputs":[]})";
  EXPECT_EQ(encode_rest_request(request, {})->bytes, json);
  EXPECT_EQ(decode_rest_request({json})->request, request);
}

TEST(RestCodec, ReadsWhatLegalServersWrite) {
  const auto response = decode_rest_response(
      {R"({"model_name":"m","id":null,"model_version":null,"parameters":{"h":{"a":1}},"extra":1,"outputs":[
      {"name":"bare","datatype":"INT8","shape":[],"data":5.0,"parameters":null},
      {"name":"odd","datatype":"FP32","shape":[3],"data":[[-0],[null,1E0]]}]})"});
  ASSERT_THAT(response, IsOk());
  EXPECT_THAT(response->outputs, ElementsAre(Tensor{"bare", kInt8, {}, hex("05")},
                                             Tensor{"odd", kFp32, {3}, hex("00000080 0000c07f 0000803f")}));
}

TEST(RestCodec, RefusesRepliesThatContradictThemselves) {
  const std::string head = R"({"name":"y","datatype":"INT8","shape":[2],)";
  EXPECT_THAT(decode_outputs(head + R"("data":[1,2,3]})"),
              FailsWith("output 'y': shape [2] needs 2 elements, got 3"));
  EXPECT_THAT(decode_outputs(head + R"("data":[1,null]})"), FailsWith("element 1: INT8 cannot hold null"));
  EXPECT_THAT(decode_outputs(head + R"("data":[{"a":1}]})"), FailsWith("cannot hold an object"));
  EXPECT_THAT(decode_outputs(head + R"("data":[1,2]})", "!"), FailsWith("no output claims"));
  EXPECT_THAT(decode_outputs(head + R"("data":[1,2],"parameters":{"binary_data_size":2}})", "ab"),
              FailsWith("both"));
  EXPECT_THAT(decode_outputs(head + R"("parameters":{"binary_data_size":-1}})", "ab"),
              FailsWith("binary_data_size is -1"));
  EXPECT_THAT(decode_rest_response({R"({"error":"no"})"}), FailsWith("'model_name' is missing"));
}

// The bytes are worked out from the specification's field numbers.
TEST(GrpcCodec, WritesTypedAndRawRequests) {
  const std::string signature = "0a0178 1205494e543136 1a020201";
  EXPECT_EQ(*encode_grpc_request(sample_request(), GrpcForm::kRaw),
            hex("0a016d 2a0e" + signature + "3a04 0100feff"));
  EXPECT_EQ(*encode_grpc_request(sample_request(), GrpcForm::kTyped),
            hex("0a016d 2a1d" + signature + "2a0d 120b 01 feffffffffffffffff01"));
}

TEST(GrpcCodec, EachDatatypeUsesItsOwnField) {
  const std::vector<std::tuple<DataType, std::string, std::string>> contents{
      {kBool, "01", "0a0101"},
      {kInt8, "01", "120101"},
      {kInt32, "01000000", "120101"},
      {kInt64, "0100000000000000", "1a0101"},
      {kUint8, "ff", "2202ff01"},
      {kUint16, "0100", "220101"},
      {kUint32, "01000000", "220101"},
      {kUint64, "0100000000000000", "2a0101"},
      {kFp32, "0100807f", "32040100807f"},
      {kFp64, "000000000000f03f", "3a08000000000000f03f"},
      {kBytes, "01000000ff", "4201ff"}};
  for (const auto& [datatype, bytes, field] : contents) {
    const std::string message =
        *encode_grpc_request({.inputs = {{"x", datatype, {1}, hex(bytes)}}}, GrpcForm::kTyped);
    EXPECT_THAT(to_hex(message), testing::EndsWith(to_hex(hex(field)))) << name_of(datatype);
  }
}

TEST(GrpcCodec, ATypedReplyWithFp16GoesRaw) {
  const InferResponse response{.outputs = {{"y", kFp16, {1}, hex("003e")}}};
  EXPECT_EQ(*encode_grpc_response(response, GrpcForm::kTyped),
            hex("2a0c 0a0179 120446503136 1a0101 3202003e"));
}

TEST(GrpcCodec, ARawReplyMayKeepAnEmptyContentsMessage) {
  EXPECT_THAT(decode_grpc_response(hex("2a0e 0a0179 1204494e5438 1a0101 2a00 320107"))->outputs,
              ElementsAre(Tensor{"y", kInt8, {1}, hex("07")}));
}

TEST(ErrorClasses, FollowTheClientOrServerDivide) {
  EXPECT_EQ(code_of_http_status(422), Code::kInvalidArgument);
  EXPECT_EQ(code_of_http_status(404), Code::kNotFound);
  EXPECT_EQ(code_of_http_status(507), Code::kInternal);
  EXPECT_EQ(code_of_grpc_status(9), Code::kInvalidArgument);
  EXPECT_EQ(code_of_grpc_status(14), Code::kUnavailable);
  EXPECT_EQ(code_of_grpc_status(2), Code::kInternal);
}

std::string npy(const std::string& descr, const std::string& shape, const std::string& data) {
  const std::string header = "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }\n";
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, SaysWhyAFileCannotBeRead) {
  EXPECT_THAT(decode_npy("1,2,3"), FailsWith("not a .npy file"));
  EXPECT_THAT(decode_npy("PK\3\4"), FailsWith(".npz"));
  EXPECT_THAT(decode_npy(npy("'|O'", "(1,)", "")), FailsWith("pickled"));
  EXPECT_THAT(decode_npy(npy("'<c8'", "(1,)", "")), FailsWith("dtype '<c8'"));
  EXPECT_THAT(decode_npy(npy("[('a', '<i4')]", "(1,)", "")), FailsWith("structured"));
  EXPECT_THAT(decode_npy(npy("'<i2'", "(2,)", "abcdef")),
              FailsWith("needs 2 elements of 2 bytes, but 6 bytes follow"));
  EXPECT_THAT(decode_npy(npy("'<i8'", "(4294967296, 4294967296)", "")), FailsWith("too large"));
  EXPECT_THAT(decode_npy(npy("'<U1'", "(1,)", hex("00d80000"))), FailsWith("U+D800"));
}

TEST(Npy, EveryTruncationIsAnError) {
  const std::string file = npy("'<i2'", "(2,)", "abcd");
  EXPECT_EQ(*decode_npy(file), (Tensor{"", kInt16, {2}, "abcd"}));
  for (std::size_t size = 0; size < file.size(); ++size)
    EXPECT_FALSE(decode_npy(file.substr(0, size)).ok()) << size;
}

}  // namespace
}  // namespace oipcheck
