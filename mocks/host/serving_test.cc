// The mock's servers in front of endpoints other than its service: a script, and the clients of another mock.
#include <gmock/gmock.h>

#include <condition_variable>
#include <deque>
#include <thread>

#include "backends/codecs/grpc_stream.h"
#include "backends/memory/simulated_device.h"
#include "mocks/grpc/grpc_server.h"
#include "mocks/host/mock_host.h"
#include "mocks/rest/rest_server.h"
#include "transport/clients/client.h"
#include "transport/endpoint/testing.h"

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;
using transport::RawAnswer;
using transport::RawCall;
using transport::Reply;

constexpr auto kPatience = 20s;
constexpr int kGrpcNotFound = 5;
constexpr int kGrpcUnavailable = 14;

// Hands values from any thread to the test's.
template <typename T>
class Mailbox {
 public:
  void put(T value) {
    const std::scoped_lock lock(mutex_);
    values_.push_back(std::move(value));
    on_put_.notify_one();
  }

  T take() {
    std::unique_lock lock(mutex_);
    if (!on_put_.wait_for(lock, kPatience, [this] { return !values_.empty(); }))
      throw std::runtime_error("nothing came");
    T value = std::move(values_.front());
    values_.pop_front();
    return value;
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_put_;
  std::deque<T> values_;
};

// Leaves it to the test to answer each call.
class HeldEndpoint final : public transport::EndpointWrapper {
 public:
  using transport::EndpointWrapper::EndpointWrapper;

  void start_call(transport::RawCall call, transport::OnAnswer on_answer) override {
    calls.put({std::move(call), std::move(on_answer)});
  }

  Mailbox<std::pair<transport::RawCall, transport::OnAnswer>> calls;
};

// Both servers in front of endpoints, and a client of each.
struct Served {
  Served(transport::Endpoint& on_rest, transport::Endpoint& on_grpc)
      : rest_server(*start_rest_server(on_rest, {})), grpc_server(*start_grpc_server(on_grpc, {})) {}

  transport::Reply send(const Request& request, Wire wire) const {
    return client_for(wire).send(request, {.wire = wire, .timeout = kPatience});
  }
  transport::Client& client_for(Wire wire) const { return rest->offers(wire) ? *rest : *grpc; }

  std::unique_ptr<Server> rest_server;
  std::unique_ptr<Server> grpc_server;
  transport::ConnectionOptions options{.headers = {{"x-tenant", "blue"}}};
  std::unique_ptr<transport::Client> rest = *transport::make_rest_client(rest_server->address(), options);
  std::unique_ptr<transport::Client> grpc = *transport::make_grpc_client(grpc_server->address(), options);
};

InferRequest echo_request(std::string id) {
  return {.model = "echo", .id = std::move(id), .inputs = {{"IN", DataType::kUint8, {3}, "abc"}}};
}

transport::RawCall stream_call() {
  return {.transport = Transport::kGrpc, .path = "/inference.GRPCInferenceService/ModelStreamInfer"};
}

void expect_cancellation_to_reach(HeldEndpoint& held, const Served& served) {
  const Request request = echo_request("");
  for (const Wire wire : transport::kEachTransport) {
    transport::PendingReply pending = transport::start(served.client_for(wire), request, {wire});
    const auto [call, on_answer] = held.calls.take();
    EXPECT_FALSE(call.cancellation.stop_requested());
    Mailbox<bool> stops;
    const std::stop_callback watch(call.cancellation, [&] { stops.put(true); });
    pending.cancel();
    EXPECT_TRUE(stops.take());
  }
}

TEST(ServedScript, GetsARestCallAndGivesItsStatusHeadersAndBody) {
  transport::ScriptedEndpoint script({transport::http_reply(418, "tea", {{"Content-Type", "text/plain"}})});
  const Served served(script, script);
  const transport::Reply reply =
      served.send(RawRest{"", "PUT", "/any%20path?q", {}, "coffee"}, Wire::kRestJson);
  EXPECT_EQ(reply.status, 418);
  EXPECT_EQ(reply.body, "tea");
  EXPECT_EQ(find_header(reply.headers, "Content-Type"), "text/plain");

  const transport::RawCall call = script.raw_call(0);
  EXPECT_EQ(call.method, "PUT");
  EXPECT_EQ(call.path, "/any%20path?q");
  EXPECT_EQ(call.body, "coffee");
  EXPECT_EQ(find_header(call.headers, "x-tenant"), "blue");
}

TEST(ServedScript, GetsAGrpcCallAndGivesItsMessageOrError) {
  transport::ScriptedEndpoint script({{.body = "pong"},
                                      {.status = kGrpcNotFound,
                                       .headers = {{"why", "gone"}, {"Not Legal", "\n"}},
                                       .body = "no such thing"}});
  const Served served(script, script);
  EXPECT_EQ(served.send(RawGrpc{"", "Any", "ping"}, Wire::kGrpcRaw).body, "pong");
  const transport::RawCall call = script.raw_call(0);
  EXPECT_EQ(call.path, "/inference.GRPCInferenceService/Any");
  EXPECT_EQ(call.body, "ping");
  EXPECT_EQ(find_header(call.headers, "x-tenant"), "blue");

  const transport::Reply refusal = served.send(RawGrpc{"", "Any", ""}, Wire::kGrpcRaw);
  EXPECT_EQ(refusal.status, kGrpcNotFound);
  EXPECT_EQ(refusal.message, "no such thing");
  EXPECT_EQ(refusal.headers, (Headers{{"why", "gone"}}));
}

TEST(ServedScript, AnswersAStreamMessageByMessage) {
  Mailbox<transport::RawAnswer> answers;
  transport::ScriptedEndpoint script;
  const Served served(script, script);
  auto requests = served.grpc->start_stream(stream_call(),
                                            [&](transport::RawAnswer each) { answers.put(std::move(each)); });
  for (const std::string message : {"one", "", "three"}) {
    requests->write(message);
    const transport::RawAnswer answer = answers.take();
    EXPECT_EQ(answer.body, message);
    EXPECT_FALSE(answer.is_end);
  }
  requests.reset();
  const transport::RawAnswer end = answers.take();
  EXPECT_TRUE(end.is_end);
  EXPECT_EQ(end.status, 0);
}

TEST(ServedScript, HearsThatTheClientHasLeft) {
  transport::ScriptedEndpoint script;
  HeldEndpoint held(script);
  expect_cancellation_to_reach(held, Served(held, held));
}

TEST(ServedScript, CanOffloadWorkToARestConnectionsThread) {
  transport::ScriptedEndpoint script;
  HeldEndpoint held(script);
  const Served served(held, held);
  const Request request = RawRest{"", "GET", "/"};
  transport::PendingReply pending = transport::start(*served.rest, request, {Wire::kRestJson});
  const auto [call, on_answer] = held.calls.take();
  call.offload([answer = on_answer, caller = std::this_thread::get_id()] {
    answer({200, std::this_thread::get_id() == caller ? "here" : "elsewhere"});
  });
  EXPECT_EQ(pending.get().body, "elsewhere");
}

class Proxy : public testing::Test {
 protected:
  static std::unique_ptr<MockHost> start_mock(backends::Device& device) {
    fixtures::Diagnostics diagnostics;
    auto host = std::make_unique<MockHost>(HostOptions{find_model_sources({}, {}, diagnostics)}, device);
    EXPECT_TRUE(host->listen().ok());
    return host;
  }

  std::unique_ptr<backends::Device> device = backends::make_simulated_device();
  std::unique_ptr<MockHost> mock = start_mock(*device);
  std::unique_ptr<transport::Client> to_rest = *transport::make_rest_client(mock->rest_url());
  std::unique_ptr<transport::Client> to_grpc = *transport::make_grpc_client(mock->grpc_address());
  Mailbox<transport::RawAnswer> answers;
  Served proxy{*to_rest, *to_grpc};
};

TEST_F(Proxy, PassesOnEachFormWithItsHeaders) {
  for (const Wire wire : transport::kEveryForm) {
    const transport::Reply reply = proxy.send(echo_request("7"), wire);
    ASSERT_TRUE(reply.response.ok()) << name_of(wire) << ": " << describe(reply);
    EXPECT_EQ(reply.response->outputs.at(0).bytes, "abc");
    const Arrival arrival = mock->service().journal.entries("echo").back()->arrival;
    EXPECT_EQ(arrival.wire, wire);
    EXPECT_EQ(find_header(arrival.headers, "x-tenant"), "blue");
  }
}

TEST_F(Proxy, PassesOnARefusal) {
  for (const Wire wire : transport::kEachTransport) {
    const transport::Reply reply = proxy.send(InferRequest{.model = "absent"}, wire);
    EXPECT_TRUE(reply.has_status(404, kGrpcNotFound)) << describe(reply);
    EXPECT_THAT(reply.message, testing::HasSubstr("unknown model 'absent'"));
  }
}

TEST_F(Proxy, PassesOnEachMessageOfAStreamBeforeTheNextIsSent) {
  auto requests = proxy.grpc->start_stream(stream_call(),
                                           [&](transport::RawAnswer each) { answers.put(std::move(each)); });
  for (const std::string id : {"first", "second"}) {
    requests->write(*encode_grpc_request(echo_request(id), GrpcForm::kRaw));
    const StreamedMessage message = *decode_streamed_message(answers.take().body);
    EXPECT_EQ(message.error, "");
    EXPECT_EQ(decode_grpc_reply_id(message.response), id);
  }
  requests.reset();
  EXPECT_TRUE(answers.take().is_end);
}

TEST_F(Proxy, PassesOnAnErrorThatEndsAStreamWhileTheClientStillSends) {
  transport::RawCall call = stream_call();
  call.headers = {{"triton_grpc_error", "true"}};
  const auto requests =
      proxy.grpc->start_stream(call, [&](transport::RawAnswer each) { answers.put(std::move(each)); });
  requests->write(*encode_grpc_request({.model = "absent"}, GrpcForm::kRaw));
  EXPECT_EQ(answers.take().status, kGrpcNotFound);
}

TEST_F(Proxy, AnswersAsAGatewayOnceItsServerHasGone) {
  mock.reset();
  for (const Wire wire : transport::kEachTransport) {
    const transport::Reply reply = proxy.send(echo_request(""), wire);
    EXPECT_TRUE(reply.has_status(502, kGrpcUnavailable)) << describe(reply);
  }
}

TEST(ProxyOfAScript, PassesOnThatTheClientHasLeft) {
  transport::ScriptedEndpoint script;
  HeldEndpoint held(script);
  const Served origin(held, held);
  expect_cancellation_to_reach(held, Served(*origin.rest, *origin.grpc));
}

}  // namespace
}  // namespace oipcheck::mocks
