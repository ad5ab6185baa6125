#include <grpcpp/generic/generic_stub.h>

#include <mutex>

#include "backends/codecs/grpc_buffer.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "transport/clients/client.h"
#include "transport/clients/grpc_channel.h"

namespace oipcheck::transport {
namespace {

using Stopwatch = std::chrono::steady_clock;

// The library reports its own failures as statuses, just like the server's, and a server may pass on the
// words of its own library. So only the channel's state tells them apart, which may change a moment after the
// call ends.
bool lost_its_connection(const grpc::Status& status, grpc::Channel& channel) {
  std::chrono::milliseconds settling_time(0);
  switch (status.error_code()) {
    case grpc::UNAVAILABLE:
      settling_time = std::chrono::milliseconds(50);
      break;
    case grpc::CANCELLED:
    case grpc::INTERNAL:
    case grpc::UNKNOWN:
      settling_time = std::chrono::milliseconds(2);
      break;
    default:
      return false;
  }
  return channel.WaitForStateChange(GRPC_CHANNEL_READY, std::chrono::system_clock::now() + settling_time);
}

// A server that runs into our deadline says the same as the library does, though by its own clock.
bool ran_into_our_deadline(const grpc::Status& status, Stopwatch::duration elapsed,
                           const SendOptions& options) {
  const auto slack = std::min(options.timeout / 10, std::chrono::milliseconds(500));
  return elapsed >= options.timeout - slack &&
         (status.error_code() == grpc::DEADLINE_EXCEEDED || status.error_code() == grpc::CANCELLED);
}

// One call, from before it starts until it has ended.
struct GrpcAttempt {
  const SendOptions& options;
  std::shared_ptr<grpc::Channel> channel;
  Stopwatch::time_point start = Stopwatch::now();
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  // A server that retires a connection leaves the channel idle, and still answers the calls that it has
  // begun.
  bool outlived_its_connection = false;

  // The event's tag, and whether it succeeded.
  std::pair<void*, bool> next_event() {
    std::pair<void*, bool> event;
    while (true) {
      if (options.is_cancelled()) context.TryCancel();
      const auto state =
          queue.AsyncNext(&event.first, &event.second, std::chrono::system_clock::now() + kInterruptionPoll);
      if (state == grpc::CompletionQueue::GOT_EVENT) return event;
      if (state == grpc::CompletionQueue::SHUTDOWN)
        throw std::logic_error("the gRPC queue closed under a call");
      if (channel->GetState(false) == GRPC_CHANNEL_IDLE) outlived_its_connection = true;
    }
  }

  Reply failure(const grpc::Status& status) const {
    if (options.is_cancelled()) return cancelled();
    if (ran_into_our_deadline(status, Stopwatch::now() - start, options)) return timed_out(options);
    const bool was_answered = outlived_its_connection && status.error_code() != grpc::UNAVAILABLE;
    if (!was_answered && lost_its_connection(status, *channel)) {
      // A connection that ends leaves the channel idle.
      if (channel->GetState(false) == GRPC_CHANNEL_IDLE)
        return {Outcome::kDropped, "the connection was dropped: " + status.error_message()};
      return {Outcome::kUnreachable, "cannot connect: " + status.error_message()};
    }
    Reply reply{Outcome::kRefusal, status.error_message(), code_of_grpc_status(status.error_code()),
                status.error_code()};
    for (const auto& [name, value] : context.GetServerTrailingMetadata())
      reply.headers.emplace_back(std::string(name.begin(), name.end()),
                                 std::string(value.begin(), value.end()));
    return reply;
  }
};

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

class GrpcClient final : public Client {
 public:
  GrpcClient(ChannelMaker make_channel, ConnectionOptions options)
      : Client(Transport::kGrpc), make_channel_(std::move(make_channel)), options_(std::move(options)) {}

 private:
  Reply exchange(const Request& request, const SendOptions& options) override {
    const auto* raw = std::get_if<RawGrpc>(&request);
    const GrpcForm form = grpc_form_of(options.wire);
    std::string message = raw != nullptr
                              ? raw->body
                              : encoded_or_throw(encode_grpc_request(std::get<InferRequest>(request), form));
    Sent sent{.method = raw != nullptr ? raw->method : "ModelInfer"};
    sent.keep_body(std::array<std::string_view, 1>{message});
    Reply reply = sent.omitted_bytes == 0 ? call(sent.method, std::move(message), options)
                                          : call_with_large_message(sent.method, std::move(message), options);
    reply.sent = std::move(sent);
    return reply;
  }

  void prepare(grpc::ClientContext& context, const SendOptions& options) const {
    context.set_deadline(std::chrono::system_clock::now() + options.timeout);
    for (const auto& [name, value] : options_.headers) {
      if (to_lower(name) != "host") context.AddMetadata(to_lower(name), value);
    }
  }

  Reply failed(const grpc::Status& status, const GrpcAttempt& attempt) {
    Reply reply = attempt.failure(status);
    if (!reply.answered()) forget_channel();
    return reply;
  }

  Reply call(const std::string& method, std::string message, const SendOptions& options) {
    GrpcAttempt attempt{options, current_channel()};
    prepare(attempt.context, options);
    const std::string path = std::string(kGrpcServicePath) + method;
    grpc::ByteBuffer response;
    grpc::Status status;
    const auto pending =
        grpc::GenericStub(attempt.channel)
            .PrepareUnaryCall(&attempt.context, path, grpc_buffer_of(std::move(message)), &attempt.queue);
    pending->StartCall();
    pending->Finish(&response, &status, this);
    attempt.next_event();
    if (!status.ok()) return failed(status, attempt);
    if (response.Length() > options_.max_reply_bytes) return too_large(options_.max_reply_bytes);
    std::optional<std::string> bytes = take_bytes(response);
    if (!bytes) return {Outcome::kGarbled, "the call ended with OK but without a message"};
    return {.body = *std::move(bytes)};
  }

  // The same on the wire, but a unary call would hold the message until the reply has come.
  Reply call_with_large_message(const std::string& method, std::string message, const SendOptions& options) {
    std::vector<std::string> replies;
    Reply reply = converse(method, {&message, 1}, options,
                           [&](std::string bytes) { replies.push_back(std::move(bytes)); });
    if (!reply.succeeded()) return reply;
    if (replies.size() != 1)
      return {Outcome::kGarbled, "the call ended with OK and " + count_of(replies.size(), "message")};
    return {.body = std::move(replies.front())};
  }

  Reply exchange_stream(std::span<const std::string> requests, const SendOptions& options,
                        const OnBytes& on_bytes) override {
    std::vector<std::string> copies(requests.begin(), requests.end());
    return converse(grpc_method_of(Action::kStreamInfer), copies, options, on_bytes);
  }

  // Uses up the requests. It reads while it writes, or a server that answers as it goes could block both
  // sides.
  Reply converse(std::string_view method, std::span<std::string> requests, const SendOptions& options,
                 const OnBytes& on_bytes) {
    // What it costs to keep a message, however short.
    constexpr std::size_t kMessageOverheadBytes = 2048;
    GrpcAttempt attempt{options, current_channel()};
    grpc::ClientContext& context = attempt.context;
    prepare(context, options);
    const std::string path = std::string(kGrpcServicePath).append(method);
    const auto stream = grpc::GenericStub(attempt.channel).PrepareCall(&context, path, &attempt.queue);
    grpc::ByteBuffer incoming;
    void* const written = &context;
    stream->StartCall(written);
    stream->Read(&incoming, &incoming);
    std::size_t sent = 0;
    std::size_t received = 0;
    std::size_t size = 0;
    for (int pending = 2; pending > 0;) {
      const auto [tag, succeeded] = attempt.next_event();
      if (!succeeded || (tag == written && sent > requests.size()) || size > options_.max_reply_bytes) {
        --pending;
      } else if (tag == written) {
        if (sent < requests.size()) {
          stream->Write(grpc_buffer_of(std::move(requests[sent])), written);
        } else {
          stream->WritesDone(written);
        }
        ++sent;
      } else {
        if (received++ > 0) size += kMessageOverheadBytes;
        size += incoming.Length();
        if (size > options_.max_reply_bytes) {
          context.TryCancel();
        } else {
          on_bytes(take_bytes(incoming).value_or(""));
        }
        stream->Read(&incoming, &incoming);
      }
    }
    grpc::Status status;
    stream->Finish(&status, this);
    attempt.next_event();
    if (size > options_.max_reply_bytes) return too_large(options_.max_reply_bytes);
    return status.ok() ? Reply() : failed(status, attempt);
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

}  // namespace oipcheck::transport
