// Replies written by hand, so that nothing here shares a mistake with the mock's encoders.
#include "conformance/checks/check_reply.h"

#include <fmt/format.h>

#include "backends/codecs/grpc_codec.h"
#include "backends/tensor/testing.h"

namespace oipcheck::conformance {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string_view> broken_rules(transport::Reply reply, Wire wire) {
  reply.asked =
      transport::summarize(InferRequest{.model = "m", .inputs = {int32_tensor("x", {1}, {1})}}, wire);
  std::vector<std::string_view> ids;
  for (const Finding& finding : check_reply(reply).findings) ids.push_back(finding.rule->id);
  return ids;
}

std::vector<std::string_view> with_json(const std::string& body) {
  return broken_rules({.status = 200,
                       .headers = {{"content-type", "Application/JSON; charset=utf-8"}},
                       .body = body,
                       .response = decode_rest_response({body})},
                      Wire::kRestJson);
}

std::vector<std::string_view> with_output(const char* datatype, const char* shape, const char* data) {
  return with_json(
      fmt::format(R"({{"model_name":"m","outputs":[{{"name":"y","datatype":"{}","shape":{},"data":{}}}]}})",
                  datatype, shape, data));
}

// Model "m", with one output "y" that is INT32 [2], then `tail`. The output's length counts `contents`.
std::vector<std::string_view> with_grpc(std::string_view contents, std::string_view tail) {
  const std::string output = hex("0a0179 1205494e543332 1a0102") + hex(contents);
  const std::string body = hex("0a016d 2a") + static_cast<char>(output.size()) + output + hex(tail);
  return broken_rules({.body = body, .response = decode_grpc_response(body)}, Wire::kGrpcTyped);
}

TEST(CheckReply, AcceptsEverySpellingOfATensor) {
  EXPECT_THAT(with_output("INT32", "[2,2]", "[1,2,3,4]"), IsEmpty());
  EXPECT_THAT(with_output("INT32", "[2,2]", "[[1,2],[3,4]]"), IsEmpty());
  EXPECT_THAT(with_output("INT32", "[2,0]", "[[],[]]"), IsEmpty());
  EXPECT_THAT(with_output("INT32", "[]", "[7]"), IsEmpty());
  EXPECT_THAT(with_output("FP32", "[4]", "[1,1e-3,NaN,null]"), IsEmpty());
}

TEST(CheckReply, NamesTheOneRuleThatATensorBreaks) {
  EXPECT_THAT(with_output("INT32", "[2,2]", "[1,2,3]"), ElementsAre("tensor.count"));
  EXPECT_THAT(with_output("INT32", "[2,2]", "[[1],[2,3,4]]"), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_output("INT32", "[1]", R"(["1"])"), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_output("INT8", "[1]", "[128]"), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_output("BOOL", "[1]", "[1]"), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_output("fp32", "[1]", "[1]"), ElementsAre("dtype.known"));
  EXPECT_THAT(with_output("FP32", "[-1]", "[1]"), ElementsAre("infer.output-fields"));
  EXPECT_THAT(with_output("FP32", "[4294967296,4294967296]", "[]"), ElementsAre("infer.output-fields"));
}

// Returns the rules that were applied to a reply, and then each finding.
std::vector<std::string> judgement_of(const std::string& body, Wire wire = Wire::kRestJson) {
  const transport::Reply reply{
      .status = 200,
      .headers = {{"Content-Type", "application/json"}},
      .body = body,
      .response = wire == Wire::kRestJson ? decode_rest_response({body}) : decode_grpc_response(body),
      .asked =
          transport::summarize(InferRequest{.model = "m", .inputs = {int32_tensor("x", {1}, {1})}}, wire)};
  const Judgement judgement = check_reply(reply);
  std::vector lines{judgement.checked.to_string()};
  for (const Finding& finding : judgement.findings)
    lines.push_back(fmt::format("{}: {}", finding.rule->id, finding.message));
  return lines;
}

// Returns an array of 1,024 ones and then `last`, which is long enough to be left out of the tree.
std::string long_array(std::string_view last) {
  return fmt::format("[{},{}]", fmt::join(std::vector(1024, 1), ","), last);
}

// A line break before an array keeps it in the tree.
TEST(CheckReply, JudgesALongArrayAsItWouldAShortOne) {
  for (const char* datatype : {"INT8", "UINT64", "FP16", "FP32", "BOOL", "BYTES", "fp32"}) {
    for (const char* last :
         {"1", "1.0", "1.5", "128", "-1", "1e39", "NaN", "null", "true", R"("1")", R"("]")", "[1]", "1,[]",
          "{}", "1,1", "01", "", R"(1],"parameters":{"p":[1]},"q":[1)"}) {
      const auto reply = [&](char gap) {
        return fmt::format(
            R"({{"model_name":"m","outputs":[{{"name":"y","datatype":"{}","shape":[1025],"data":{}{}}}]}})",
            datatype, gap, long_array(last));
      };
      EXPECT_EQ(judgement_of(reply(' ')), judgement_of(reply('\n'))) << datatype << " " << last;
    }
  }
}

TEST(CheckReply, FindsFaultsInAndBesideALongArray) {
  EXPECT_THAT(with_output("FP32", "[1025]", long_array("null").c_str()), IsEmpty());
  EXPECT_THAT(with_output("FP32", "[1024]", long_array("1").c_str()), ElementsAre("tensor.count"));
  EXPECT_THAT(with_output("FP32", "[1025]", long_array(R"("1")").c_str()), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_output("BOOL", "[1025]", long_array("1").c_str()), ElementsAre("tensor.json-kind"));
  EXPECT_THAT(with_json(R"({"model_name":"m","outputs":[],"parameters":{"data":)" + long_array("1") + "}}"),
              ElementsAre("params.scalar"));
}

TEST(CheckReply, TellsAnErrorUnderSuccessFromAnUnknownField) {
  EXPECT_THAT(with_json(R"({"error":"out of memory"})"), ElementsAre("error.status"));
  EXPECT_THAT(with_json(R"({"model_name":"m","outputs":[],"error":null,"id":null})"), IsEmpty());
  EXPECT_THAT(with_json(R"({"outputs":[]})"), testing::Contains("infer.envelope"));
  EXPECT_THAT(with_json("[]"), ElementsAre("infer.envelope"));
}

TEST(CheckReply, WantsAnErrorBodyOnlyFromTheServerItself) {
  const auto refusal = [](int status, const char* body) {
    return broken_rules({.outcome = transport::Outcome::kRefusal, .status = status, .body = body},
                        Wire::kRestJson);
  };
  EXPECT_THAT(refusal(400, R"({"error":"no"})"), IsEmpty());
  EXPECT_THAT(refusal(422, R"({"detail":"no"})"), ElementsAre("error.body"));
  EXPECT_THAT(refusal(400, R"({"error":{"code":3}})"), ElementsAre("error.body"));
  EXPECT_THAT(refusal(413, "<html>"), IsEmpty());
}

TEST(CheckReply, TakesTypedOrRawContentsButNotBoth) {
  constexpr std::string_view kTyped = "2a04 12020102";
  constexpr std::string_view kRaw = "3208 01000000 02000000";
  EXPECT_THAT(with_grpc(kTyped, ""), IsEmpty());
  EXPECT_THAT(with_grpc("", kRaw), IsEmpty());
  EXPECT_THAT(with_grpc("2a00", kRaw), IsEmpty());
  EXPECT_THAT(with_grpc(kTyped, kRaw), ElementsAre("grpc.no-mixing"));
  EXPECT_THAT(with_grpc("2a04 1a020102", ""), ElementsAre("grpc.typed-field"));
  EXPECT_THAT(with_grpc("2a03 120101", ""), ElementsAre("tensor.count"));
  EXPECT_THAT(with_grpc("", "3204 01000000"), ElementsAre("grpc.raw-layout"));
}

// The unknown field 15, which is not length-delimited, keeps a long array in the parsed message.
TEST(CheckReply, JudgesLongTypedContentsAsItWouldShortOnes) {
  for (const char* datatype : {"INT8", "BOOL", "FP16"}) {
    for (const char* field : {"12", "1a", "22"}) {
      for (const char* last : {"0101", "8101", "8000", "0180"}) {
        for (const char* tail : {"", "3200", "2a0c 0a017a 1204494e5438 1a0100"}) {
          // Output "y" has the shape [2049], and its array has 2,050 bytes.
          const std::string body = hex("0a016d 2a9510 0a0179 1204") + datatype + hex("1a028110 2a8510") +
                                   hex(field) + hex("8210") + std::string(2048, '\1') + hex(last) + hex(tail);
          for (const Wire wire : {Wire::kGrpcTyped, Wire::kGrpcRaw})
            EXPECT_EQ(judgement_of(body, wire), judgement_of(hex("7801") + body, wire))
                << datatype << " " << field << " " << last << " " << tail;
        }
      }
    }
  }
}

TEST(CheckReply, NoticesLongTypedContentsInReplyToARawRequest) {
  const Tensor output{"y", DataType::kInt8, {4096}, std::string(4096, '\1')};
  const std::string body = *encode_grpc_response({.model = "m", .outputs = {output}}, GrpcForm::kTyped);
  const transport::Reply reply{.body = body, .response = decode_grpc_response(body)};
  EXPECT_THAT(broken_rules(reply, Wire::kGrpcTyped), IsEmpty());
  EXPECT_THAT(broken_rules(reply, Wire::kGrpcRaw), ElementsAre("grpc.raw-reply"));
}

}  // namespace
}  // namespace oipcheck::conformance
