#include <grpcpp/generic/generic_stub.h>

#include <mutex>

#include "backends/codecs/grpc_buffer.h"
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

std::optional<std::string> take_bytes(grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  if (!buffer.Dump(&slices).ok()) return std::nullopt;
  std::string bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  slices.clear();
  release_grpc_buffer(buffer);
  return bytes;
}

// Its tag, and whether it succeeded.
std::pair<void*, bool> next_event(grpc::CompletionQueue& queue) {
  std::pair<void*, bool> event;
  if (!queue.Next(&event.first, &event.second)) throw std::logic_error("the gRPC queue closed under a call");
  return event;
}

class GrpcClient final : public Client {
 public:
  GrpcClient(ChannelMaker make_channel, ConnectionOptions options)
      : make_channel_(std::move(make_channel)), options_(std::move(options)) {}

 private:
  Reply exchange(const Request& request, const SendOptions& options) override {
    const auto* raw = std::get_if<RawGrpc>(&request);
    const GrpcForm form = options.wire == Wire::kGrpcRaw ? GrpcForm::kRaw : GrpcForm::kTyped;
    std::string message = raw != nullptr
                              ? raw->body
                              : encoded_or_throw(encode_grpc_request(std::get<InferRequest>(request), form));
    Sent sent{.method = raw != nullptr ? raw->method : "ModelInfer"};
    sent.keep_body(std::array<std::string_view, 1>{message});
    Reply reply = sent.omitted_bytes == 0 ? call(sent.method, std::move(message), options)
                                          : call_with_much(sent.method, std::move(message), options);
    reply.sent = std::move(sent);
    return reply;
  }

  void prepare(grpc::ClientContext& context, const SendOptions& options) const {
    context.set_deadline(std::chrono::system_clock::now() + options.timeout);
    for (const auto& [name, value] : options_.headers) {
      if (to_lower(name) != "host") context.AddMetadata(to_lower(name), value);
    }
  }

  Reply failed(const grpc::Status& status, grpc::Channel& channel, const SendOptions& options) {
    const bool past_limit =
        status.error_code() == grpc::RESOURCE_EXHAUSTED &&
        status.error_message().ends_with(fmt::format("vs. {})", options_.max_reply_bytes));
    Reply reply = past_limit ? too_large(options_.max_reply_bytes) : failure(status, channel, options);
    if (!reply.answered()) forget_channel();
    return reply;
  }

  Reply call(const std::string& method, std::string message, const SendOptions& options) {
    grpc::ClientContext context;
    prepare(context, options);
    const std::string path = std::string(kGrpcServicePath) + method;
    grpc::CompletionQueue queue;
    grpc::ByteBuffer response;
    grpc::Status status;
    const std::shared_ptr<grpc::Channel> channel = current_channel();
    const auto pending = grpc::GenericStub(channel).PrepareUnaryCall(
        &context, path, grpc_buffer_of(std::move(message)), &queue);
    pending->StartCall();
    pending->Finish(&response, &status, this);
    next_event(queue);
    if (!status.ok()) return failed(status, *channel, options);
    std::optional<std::string> bytes = take_bytes(response);
    if (!bytes) return {Outcome::kGarbled, "the call ended with OK but without a message"};
    return {.body = *std::move(bytes)};
  }

  // The same on the wire, but a unary call would hold the message until the reply has come.
  Reply call_with_much(const std::string& method, std::string message, const SendOptions& options) {
    std::vector<std::string> replies;
    Reply reply = converse(method, {&message, 1}, options, replies);
    if (!reply.succeeded()) return reply;
    if (replies.size() != 1)
      return {Outcome::kGarbled, "the call ended with OK and " + count_of(replies.size(), "message")};
    return {.body = std::move(replies.front())};
  }

  Reply exchange_stream(std::span<const std::string> requests, const SendOptions& options,
                        std::vector<std::string>& messages) override {
    std::vector<std::string> copies(requests.begin(), requests.end());
    return converse(grpc_method_of(Action::kStreamInfer), copies, options, messages);
  }

  // Uses up the requests. It reads while it writes, or a server that answers as it goes could block both
  // sides.
  Reply converse(std::string_view method, std::span<std::string> requests, const SendOptions& options,
                 std::vector<std::string>& messages) {
    // What it costs to keep a message, however short.
    constexpr std::size_t kMessageOverheadBytes = 2048;
    grpc::ClientContext context;
    prepare(context, options);
    const std::string path = std::string(kGrpcServicePath).append(method);
    grpc::CompletionQueue queue;
    const std::shared_ptr<grpc::Channel> channel = current_channel();
    const auto stream = grpc::GenericStub(channel).PrepareCall(&context, path, &queue);
    grpc::ByteBuffer incoming;
    void* const written = &context;
    stream->StartCall(written);
    stream->Read(&incoming, &incoming);
    std::size_t sent = 0;
    std::size_t size = 0;
    for (int pending = 2; pending > 0;) {
      const auto [tag, succeeded] = next_event(queue);
      if (!succeeded || (tag == written && sent > requests.size()) || size > options_.max_reply_bytes) {
        --pending;
      } else if (tag == written) {
        sent < requests.size() ? stream->Write(grpc_buffer_of(std::move(requests[sent])), written)
                               : stream->WritesDone(written);
        ++sent;
      } else {
        size += (messages.empty() ? 0 : kMessageOverheadBytes);
        size += messages.emplace_back(take_bytes(incoming).value_or("")).size();
        if (size > options_.max_reply_bytes) context.TryCancel();
        stream->Read(&incoming, &incoming);
      }
    }
    grpc::Status status;
    stream->Finish(&status, this);
    next_event(queue);
    if (size > options_.max_reply_bytes) return too_large(options_.max_reply_bytes);
    return status.ok() ? Reply() : failed(status, *channel, options);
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
