#include "oipcheck/mock_server.h"

#include <curl/curl.h>
#include <gmock/gmock.h>

// As another project would write it: with the public header, and a client of its own.
namespace {

using oipcheck::MockServer;
using testing::HasSubstr;

// The status, or 0 if there was no reply.
long infer(const std::string& server_url, const std::string& model) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  const std::string url = server_url + "/v2/models/" + model + "/infer";
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, "mine");
  curl_easy_setopt(curl.get(), CURLOPT_COOKIE, "session=private");
  curl_easy_setopt(curl.get(), CURLOPT_POSTFIELDS,
                   R"({"id": "a", "parameters": {"user": 7}, "outputs": [{"name": "x"}],
                       "inputs": [{"name": "x", "datatype": "INT16", "shape": [2], "data": [258, -1]}]})");
  long status = 0;
  curl_easy_perform(curl.get());
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

TEST(MockServerOnRestAndGrpc, ShowsWhatAClientSent) {
  const MockServer server;
  EXPECT_EQ(infer(server.rest_url(), "echo"), 200);
  EXPECT_EQ(infer(server.rest_url(), "ghost"), 404);
  EXPECT_EQ(server.request_count(), 2);

  const std::vector<MockServer::Request> requests = server.requests("echo");
  ASSERT_EQ(requests.size(), 1);
  EXPECT_EQ(requests[0].id, "a");
  EXPECT_THAT(requests[0].headers, testing::Contains(testing::Pair("user-agent", "mine")));
  EXPECT_EQ(std::get<std::int64_t>(requests[0].parameters.at("user")), 7);
  EXPECT_EQ(requests[0].inputs.at(0).bytes, "\x02\x01\xff\xff");
  EXPECT_THAT(requests[0].outputs, testing::ElementsAre("x"));
}

TEST(MockServerOnRestAndGrpc, MasksCredentialsUnlessAsked) {
  const MockServer masking;
  const MockServer showing({.journal_credentials = true});
  infer(masking.rest_url(), "echo");
  infer(showing.rest_url(), "echo");
  EXPECT_THAT(masking.requests().at(0).headers, testing::Contains(testing::Pair("cookie", "***")));
  EXPECT_THAT(showing.requests().at(0).headers,
              testing::Contains(testing::Pair("cookie", "session=private")));
}

TEST(MockServerOnRestAndGrpc, ResetStartsTheFaultsAgain) {
  MockServer server({.faults = {"status=429@1"}});
  for (int round = 0; round < 2; ++round, server.reset()) {
    EXPECT_EQ(infer(server.rest_url(), "echo"), 429);
    EXPECT_EQ(infer(server.rest_url(), "echo"), 200);
    EXPECT_EQ(server.request_count(), 2);
  }
}

TEST(MockServerOnRestAndGrpc, ATestAddsStubsAndFaultsAndSeesWhatCameOfThem) {
  MockServer server;
  server.add_stub(
      R"({"model": "echo", "name": "busy", "respond": {"error": {"class": "unavailable", "message": "later"}}})");
  server.add_fault("status=429@2");
  EXPECT_EQ(infer(server.rest_url(), "echo"), 503);
  EXPECT_EQ(infer(server.rest_url(), "echo"), 429);
  const MockServer::Outcome outcome = server.requests().at(0).outcome;
  EXPECT_EQ(outcome.status, 503);
  EXPECT_EQ(outcome.stub, "busy");
  EXPECT_THROW(server.add_stub("{}"), std::runtime_error);
  EXPECT_THROW(server.add_fault("dealy"), std::runtime_error);
  server.reset();
  EXPECT_EQ(infer(server.rest_url(), "echo"), 200);
}

TEST(MockServerOnRestAndGrpc, EachHasItsOwnPortsUntilItIsDestroyed) {
  const MockServer lasting;
  auto brief = std::make_unique<MockServer>();
  const std::string url = brief->rest_url();
  EXPECT_NE(brief->grpc_address(), lasting.grpc_address());
  EXPECT_EQ(infer(url, "echo"), 200);
  brief.reset();
  EXPECT_EQ(infer(url, "echo"), 0);
  EXPECT_EQ(lasting.request_count(), 0);
}

TEST(MockServerOnRestAndGrpc, ThrowsWhyItCannotStart) {
  const auto fails_with = [](const char* text) {
    return testing::ThrowsMessage<std::runtime_error>(HasSubstr(text));
  };
  EXPECT_THAT([] { MockServer({.models = {"absent.yaml"}}); }, fails_with("absent.yaml"));
  EXPECT_THAT([] { MockServer({.faults = {"dealy"}}); }, fails_with("'delay'"));
}

}  // namespace
