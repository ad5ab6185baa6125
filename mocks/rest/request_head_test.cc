#include "mocks/rest/request_head.h"

#include <gmock/gmock.h>

namespace oipcheck::mocks {
namespace {

using testing::ElementsAre;
using testing::Pair;

RequestHead head_of(const std::string& text) {
  RequestHeadParser parser;
  parser.feed(text);
  EXPECT_TRUE(parser.done() && !parser.refusal()) << text;
  return parser.head();
}

// Zero if the head is not refused.
int refusal_of(const std::string& text) {
  RequestHeadParser parser;
  parser.feed(text);
  return parser.refusal().value_or(HttpRefusal{0}).status;
}

TEST(RequestHead, KeepsValuesAsTheyWereSent) {
  const RequestHead head =
      head_of("\r\nGET /a%2Fb?c HTTP/1.1\r\nX-Path: \ta%2Fb c \r\nEmpty:\nx-path:d:e\r\n\r\n");
  EXPECT_EQ(head.method, "GET");
  EXPECT_EQ(head.target, "/a%2Fb?c");
  EXPECT_THAT(head.headers, ElementsAre(Pair("X-Path", "a%2Fb c"), Pair("Empty", ""), Pair("x-path", "d:e")));
}

TEST(RequestHead, ArrivesInAnyPiecesAndLeavesTheBody) {
  RequestHeadParser parser;
  for (const char c : std::string_view("POST / HTTP/1.1\r\nContent-Length: 4\r\n\r")) {
    EXPECT_EQ(parser.feed({&c, 1}), 1);
    EXPECT_FALSE(parser.done());
  }
  EXPECT_EQ(parser.feed("\nbody"), 1);
  EXPECT_TRUE(parser.done());
  EXPECT_EQ(parser.head().content_length, 4);
}

TEST(RequestHead, SaysWhetherTheConnectionStaysOpen) {
  EXPECT_TRUE(head_of("GET / HTTP/1.1\r\n\r\n").keep_alive);
  EXPECT_FALSE(head_of("GET / HTTP/1.1\r\nconnection: TE, Close\r\n\r\n").keep_alive);
  EXPECT_FALSE(head_of("GET / HTTP/1.0\r\n\r\n").keep_alive);
  EXPECT_TRUE(head_of("GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").keep_alive);
  EXPECT_FALSE(
      head_of("POST / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n").keep_alive);
}

TEST(RequestHead, RefusesWhatIsMalformedOrLeavesTheBodyInDoubt) {
  for (const std::string line :
       {"GET /", "GET  HTTP/1.1", "GET / HTTP/2.0", "G(T / HTTP/1.1", "GET /a b HTTP/1.1"})
    EXPECT_EQ(refusal_of(line + "\r\n\r\n"), 400) << line;
  for (const std::string lines :
       {"no colon", "Name : value", ": value", "A: b\r\n folded: c", "A: b\rc", "Content-Length: -1",
        "Content-Length: 1x", "Content-Length: 1\r\nContent-Length: 2", "Transfer-Encoding: gzip"})
    EXPECT_EQ(refusal_of("POST / HTTP/1.1\r\n" + lines + "\r\n\r\n"), 400) << lines;
}

TEST(RequestHead, TakesHeadersOfExactlyTheLimit) {
  // "A: " and the line's end are five bytes.
  const std::string start = "GET / HTTP/1.1\r\nA: " + std::string(65'536 - 5, 'x');
  EXPECT_EQ(head_of(start + "\r\n\r\n").headers.size(), 1);
  EXPECT_EQ(refusal_of(start + "x\r\n\r\n"), 400);
  EXPECT_EQ(refusal_of("GET /" + std::string(65'536, 'x')), 414);
}

}  // namespace
}  // namespace oipcheck::mocks
