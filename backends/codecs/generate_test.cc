#include <gmock/gmock.h>

#include "backends/codecs/event_stream.h"
#include "backends/codecs/generate_codec.h"
#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The forms are those of the HTML standard, "Interpreting an event stream".
TEST(EventParser, ReadsEveryFormWhereverTheBytesAreCut) {
  const std::string_view stream =
      "\xef\xbb\xbf"
      "data: a\n\n: comment\r\ndata:b\r\ndata:  c\r\n\r\nid: 1\rretry: 5\rx-trace: 1\revent: message\rdata: "
      "d\r\r"
      "event: ping\ndata: 1\n\ndata\n\ndata: [DONE]\n\n";
  for (std::size_t cut = 0; cut <= stream.size(); ++cut) {
    EventParser parser;
    std::vector<std::string> events = parser.feed(stream.substr(0, cut));
    std::ranges::move(parser.feed(stream.substr(cut)), std::back_inserter(events));
    EXPECT_THAT(events, ElementsAre("a", "b\n c", "d")) << cut;
    EXPECT_TRUE(parser.check_framing().ok());
  }
}

TEST(EventParser, KeepsErrorsAndResponsesOfAnyType) {
  EXPECT_THAT(
      EventParser().feed("event: error\ndata: boom\n\nevent: token\ndata: {\"model_name\":\"m\"}\n\n"),
      ElementsAre(R"({"error":"boom"})", R"({"model_name":"m"})"));
}

TEST(EventParser, SaysWhatAClientWouldLose) {
  for (const auto& [stream, cause] :
       std::map<std::string, std::string>{{"data: a\n\n{\"b\":1}\n\n", "line 3 is no field"},
                                          {"error: oom\n\n", "line 1 is no field"},
                                          {"data: a\n", "no blank line"},
                                          {"data: a", "no blank line"}}) {
    EventParser parser;
    parser.feed(stream);
    EXPECT_THAT(parser.check_framing().message(), HasSubstr(cause));
  }
}

TEST(GenerateCodec, GivesTheInnermostVariableAxisWhatIsLeft) {
  const auto shape_for = [](const Shape& declared, std::string_view body) {
    const auto request =
        decode_generate_request(body, {.inputs = {{"x", DataType::kInt8, declared}}}, GenerateRules::kTriton);
    return request.ok() ? format_shape(request->inputs.front().shape) : "refused";
  };
  EXPECT_EQ(shape_for({-1, 2, -1}, R"({"x":[1,2,3,4,5,6]})"), "[1,2,3]");
  EXPECT_EQ(shape_for({-1, 2}, R"({"parameters":{"x":[1,2,3,4]}})"), "[2,2]");
  EXPECT_EQ(shape_for({1, 1}, R"({"x":1})"), "[1,1]");
  EXPECT_EQ(shape_for({-1}, R"({"x":[]})"), "[0]");
  EXPECT_EQ(shape_for({2}, R"({"x":[1,2,3,4]})"), "refused");
  EXPECT_EQ(shape_for({-1, 2}, R"({"x":[1,2,3]})"), "refused");
}

TEST(GenerateCodec, ReadsHalfACharacter) {
  const Result<InferResponse> response = decode_generate_response("{\"t\":\"\xc3\xa9\\u00e9\xe6\x9d\"}");
  ASSERT_TRUE(response.ok());
  EXPECT_EQ(ElementCursor(response->outputs.front()).next(), "\xc3\xa9\xc3\xa9\xe6\x9d");
}

TEST(GenerateCodec, TellsAnErrorFromAnOutputOfThatName) {
  EXPECT_EQ(generate_error_in(R"({"error":"no"})"), "no");
  EXPECT_EQ(generate_error_in(R"({"model_name":"m","error":"no"})"), "no");
  EXPECT_EQ(generate_error_in(R"({"model_name":"m","error":0.5,"score":1})"), std::nullopt);
}

TEST(Utf8, KnowsACharacterThatHasNotEnded) {
  for (const auto& [bytes, count] : std::map<std::string, std::size_t>{{"", 0},
                                                                       {"a", 0},
                                                                       {"a\xc3", 1},
                                                                       {"\xc3\xa9", 0},
                                                                       {"\xf0\x9f\x99", 3},
                                                                       {"\xf0\x9f\x99\x82", 0},
                                                                       {"\x80", 0},
                                                                       {"\xff", 0}})
    EXPECT_EQ(unfinished_bytes_of(bytes), count) << printable(bytes);
  EXPECT_EQ(as_utf8("a\xe6\x9d"), "a\xef\xbf\xbd");
}

}  // namespace
}  // namespace oipcheck
