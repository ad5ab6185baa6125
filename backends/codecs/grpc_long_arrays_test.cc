#include "backends/codecs/grpc_long_arrays.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/testing.h"

namespace oipcheck {
namespace {

std::string wire_field(int number, std::string_view value) {
  std::string field;
  begin_field(number, value.size(), field);
  return field.append(value);
}

// Returns a tensor of 2,049 elements as a field of its message. `last` is the hex of the last element.
std::string long_tensor(std::string_view datatype, int contents_field, std::string_view last,
                        std::string_view before_contents = "") {
  const std::string signature = wire_field(1, "x") + wire_field(2, datatype) + wire_field(3, hex("8110"));
  const std::string contents = wire_field(contents_field, std::string(2048, '\1') + hex(last));
  return wire_field(5, signature + std::string(before_contents) + wire_field(5, contents));
}

// Returns the bytes of the tensors or the error, for the message as a request and as a response.
std::vector<std::string> decodings_of(const std::string& message) {
  const auto request = decode_grpc_request(message);
  const auto response = decode_grpc_response(message);
  std::vector decodings{request.status().message(), response.status().message()};
  if (request.ok()) {
    for (const Tensor& input : request->request.inputs) decodings.push_back(input.bytes);
  }
  if (response.ok()) {
    for (const Tensor& output : response->outputs) decodings.push_back(output.bytes);
  }
  return decodings;
}

// An unknown field that is not length-delimited rules the short cut out.
void expect_same_as_protobuf(const std::string& message) {
  const std::string with_unknown_field = hex("7801") + message;
  ASSERT_FALSE(abridge_infer_message(with_unknown_field));
  EXPECT_EQ(decodings_of(message), decodings_of(with_unknown_field));
}

TEST(LongGrpcArrays, AreLeftOutOfTheMessage) {
  const std::string message =
      wire_field(1, "m") + wire_field(5, "") + long_tensor("INT8", 2, "02") + wire_field(3, "id");
  const AbridgedMessage abridged = abridge_infer_message(message).value_or(AbridgedMessage());
  EXPECT_EQ(abridged.rest, hex("0a016d 2a00 2a0d 0a0178 1204494e5438 1a028110 1a026964"));
  EXPECT_EQ(abridged.arrays.at(1).value, std::string(2048, '\1') + '\2');
}

TEST(LongGrpcArrays, AreReadAsProtobufReadsThem) {
  for (const char* datatype :
       {"INT8", "UINT8", "INT32", "UINT32", "INT64", "UINT64", "FP32", "FP16", "BOOL", "BYTES", "?"}) {
    for (int field = 1; field <= 8; ++field) {
      for (const char* last :
           {"", "00", "7f", "8001", "8002", "0101", "80", "8000", "ffffffff0f", "8180808010",
            "ffffffffffffffffff01", "ffffffffffffffffff7f", "ffffffffffffffffffff01"}) {
        SCOPED_TRACE(fmt::format("{} in field {}, ending in {}", datatype, field, last));
        expect_same_as_protobuf(long_tensor(datatype, field, last));
      }
    }
  }
}

TEST(LongGrpcArrays, DoNotHideWhatLiesBesideThem) {
  const std::string region =
      wire_field(4, wire_field(1, "shared_memory_region") + wire_field(2, wire_field(3, "r")));
  const std::string more_contents = wire_field(5, wire_field(2, "\7"));
  const std::string sound = long_tensor("INT8", 2, "02");
  expect_same_as_protobuf(long_tensor("INT8", 2, "02", region));
  expect_same_as_protobuf(long_tensor("INT8", 2, "02", more_contents));
  expect_same_as_protobuf(long_tensor("INT8", 2, "", more_contents));
  expect_same_as_protobuf(sound + wire_field(6, std::string(2049, '\1')));
  expect_same_as_protobuf(sound + wire_field(7, std::string(2049, '\1')));
  expect_same_as_protobuf(sound + wire_field(1, "\xff"));
  expect_same_as_protobuf(sound + long_tensor("UINT16", 4, "03"));
  expect_same_as_protobuf(hex("aa8080808000") + sound.substr(1));
  expect_same_as_protobuf(sound.substr(0, sound.size() - 1));
}

}  // namespace
}  // namespace oipcheck
