#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <mutex>

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "harness/targets/client.h"

namespace oipcheck {
namespace {

// How long the channel is given to notice a dead connection after a call has failed on it.
constexpr auto kSettleTime = std::chrono::milliseconds(50);

std::shared_ptr<grpc::Channel> make_channel(const std::string& host_and_port) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Servers put tracebacks in the status, and the default of 8 KiB would turn that into a local error.
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  return grpc::CreateCustomChannel("dns:///" + host_and_port, grpc::InsecureChannelCredentials(), arguments);
}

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
      {fmt::format("vs. {})", kMaxMessageBytes), Outcome::kGarbled},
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
  explicit GrpcClient(std::string host_and_port) : address_(std::move(host_and_port)) {}

  Reply send(const Request& request, const SendOptions& options) override {
    if (const auto* raw = std::get_if<RawGrpc>(&request)) return call(raw->method, raw->body, options);
    const GrpcForm form = options.wire == Wire::kGrpcRaw ? GrpcForm::kRaw : GrpcForm::kTyped;
    return call("ModelInfer", encoded_or_throw(encode_grpc_request(std::get<InferRequest>(request), form)),
                options);
  }

 private:
  Reply call(const std::string& method, const std::string& message, const SendOptions& options) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + options.timeout);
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
      Reply reply = failure(status, *channel, options);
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
    if (!channel_) channel_ = make_channel(address_);
    return channel_;
  }

  // A connection that has swallowed one call must not swallow the next.
  void forget_channel() {
    const std::scoped_lock lock(mutex_);
    channel_.reset();
  }

  std::string address_;
  std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace

Result<std::unique_ptr<Client>> make_grpc_client(const std::string& host_and_port) {
  const std::size_t colon = host_and_port.rfind(':');
  if (colon == 0 || colon == std::string::npos || host_and_port.find('/') != std::string::npos ||
      parse_number<std::uint16_t>(std::string_view(host_and_port).substr(colon + 1)).value_or(0) == 0) {
    return invalid_argument("{} is not HOST:PORT, like 127.0.0.1:8001", cite(host_and_port));
  }
  return std::unique_ptr<Client>(std::make_unique<GrpcClient>(host_and_port));
}

}  // namespace oipcheck
