#include <grpcpp/generic/generic_stub.h>

#include <mutex>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "harness/targets/client.h"
#include "harness/targets/grpc_channel.h"

namespace oipcheck {
namespace {

// How long the channel is given to notice a dead connection after a call has failed on it.
constexpr auto kSettleTime = std::chrono::milliseconds(50);

// The library reports its own failures as statuses, just like the server's. Only their wording differs.
std::optional<Outcome> local_failure(const std::string& message) {
  static const std::vector<std::pair<std::string, Outcome>> kPhrases{
      {"failed to connect to all addresses", Outcome::kUnreachable},
      {"DNS resolution failed", Outcome::kUnreachable},
      {"Socket closed", Outcome::kDropped},
      {"Connection reset by peer", Outcome::kDropped},
      {"Broken pipe", Outcome::kDropped},
      {"RST_STREAM", Outcome::kDropped},
      {"GOAWAY", Outcome::kDropped},
      {"Stream removed", Outcome::kDropped},
      {"No status received", Outcome::kGarbled},
      {"Received http2 header with status", Outcome::kGarbled},
      {"received initial metadata size exceeds limit", Outcome::kGarbled},
      {"received trailing metadata size exceeds limit", Outcome::kGarbled},
      {"lame channel", Outcome::kUnreachable},
  };
  for (const auto& [phrase, outcome] : kPhrases) {
    if (message.find(phrase) != std::string::npos) return outcome;
  }
  return std::nullopt;
}

bool connection_lost(grpc::Channel& channel) {
  return channel.WaitForStateChange(GRPC_CHANNEL_READY, std::chrono::system_clock::now() + kSettleTime);
}

Reply failure(const grpc::Status& status, grpc::Channel& channel, const SendOptions& options) {
  // A server that runs into our deadline says the same as the library does.
  if (status.error_code() == grpc::DEADLINE_EXCEEDED) return timed_out(options);
  std::optional<Outcome> local = local_failure(status.error_message());
  if (!local && (status.error_code() == grpc::CANCELLED ||
                 (status.error_code() == grpc::UNAVAILABLE && connection_lost(channel)))) {
    local = Outcome::kDropped;
  }
  if (!local)
    return {Outcome::kRefusal, status.error_message(), code_of_grpc_status(status.error_code()),
            status.error_code()};
  const char* const what = local == Outcome::kUnreachable ? "cannot connect"
                           : local == Outcome::kDropped   ? "the connection was dropped"
                                                          : "the reply is not valid gRPC";
  return {*local, fmt::format("{}: {}", what, status.error_message())};
}

class GrpcClient final : public Client {
 public:
  GrpcClient(ChannelMaker make_channel, ConnectionOptions options)
      : make_channel_(std::move(make_channel)), options_(std::move(options)) {}

 private:
  Reply exchange(const Request& request, const SendOptions& options) override {
    const auto* raw = std::get_if<RawGrpc>(&request);
    const GrpcForm form = options.wire == Wire::kGrpcRaw ? GrpcForm::kRaw : GrpcForm::kTyped;
    Sent sent{.method = raw != nullptr ? raw->method : "ModelInfer",
              .body = raw != nullptr
                          ? raw->body
                          : encoded_or_throw(encode_grpc_request(std::get<InferRequest>(request), form))};
    Reply reply = call(sent.method, sent.body, options);
    reply.sent = std::move(sent);
    return reply;
  }

  Reply call(const std::string& method, const std::string& message, const SendOptions& options) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + options.timeout);
    for (const auto& [name, value] : options_.headers) {
      if (to_lower(name) != "host") context.AddMetadata(to_lower(name), value);
    }
    const std::string path = std::string(kGrpcServicePath) + method;
    const grpc::Slice request(message);
    grpc::CompletionQueue queue;
    grpc::ByteBuffer response;
    grpc::Status status;
    const std::shared_ptr<grpc::Channel> channel = current_channel();
    const auto pending =
        grpc::GenericStub(channel).PrepareUnaryCall(&context, path, grpc::ByteBuffer(&request, 1), &queue);
    pending->StartCall();
    pending->Finish(&response, &status, this);
    void* tag = nullptr;
    bool finished = false;
    if (!queue.Next(&tag, &finished)) throw std::logic_error("the gRPC queue closed under a call");
    if (!status.ok()) {
      const bool past_limit =
          status.error_code() == grpc::RESOURCE_EXHAUSTED &&
          status.error_message().ends_with(fmt::format("vs. {})", options_.max_reply_bytes));
      Reply reply = past_limit ? too_large(options_.max_reply_bytes) : failure(status, *channel, options);
      if (!reply.answered()) forget_channel();
      return reply;
    }

    grpc::Slice bytes;
    if (!response.DumpToSingleSlice(&bytes).ok())
      return {Outcome::kGarbled, "the call ended with OK but without a message"};
    Reply reply{.body = {bytes.begin(), bytes.end()}};
    if (method == "ModelInfer") reply.response = decode_grpc_response(reply.body);
    return reply;
  }

  std::shared_ptr<grpc::Channel> current_channel() {
    const std::scoped_lock lock(mutex_);
    if (!channel_) channel_ = make_channel_();
    return channel_;
  }

  // A connection that has swallowed one call must not swallow the next.
  void forget_channel() {
    const std::scoped_lock lock(mutex_);
    channel_.reset();
  }

  ChannelMaker make_channel_;
  ConnectionOptions options_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

Result<std::unique_ptr<Client>> make_grpc_client(const std::string& address,
                                                 const ConnectionOptions& options) {
  OIP_ASSIGN(ChannelMaker make_channel, grpc_channel_maker(address, options));
  return std::unique_ptr<Client>(std::make_unique<GrpcClient>(std::move(make_channel), options));
}

}  // namespace oipcheck
