#include <grpcpp/generic/generic_stub.h>

#include <deque>
#include <mutex>

#include "backends/codecs/grpc_buffer.h"
#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "transport/clients/call_threads.h"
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

// This holds one call, from before it starts until it has ended.
struct GrpcAttempt {
  SendOptions options;
  std::shared_ptr<grpc::Channel> channel;
  Stopwatch::time_point start = Stopwatch::now();
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  // A server that retires a connection leaves the channel idle, and still answers the calls that it has
  // begun.
  bool outlived_its_connection = false;

  // Returns the next event's tag, and whether its operation succeeded. While none comes, it calls
  // `on_silence` now and then.
  std::pair<void*, bool> next_event(const std::function<void()>& on_silence = [] {}) {
    std::pair<void*, bool> event;
    const std::stop_callback at_once(options.cancellation, [this] { context.TryCancel(); });
    while (true) {
      if (options.is_cancelled()) context.TryCancel();
      const auto state =
          queue.AsyncNext(&event.first, &event.second, std::chrono::system_clock::now() + kInterruptionPoll);
      if (state == grpc::CompletionQueue::GOT_EVENT) return event;
      if (state == grpc::CompletionQueue::SHUTDOWN)
        throw std::logic_error("the gRPC queue closed under a call");
      if (channel->GetState(false) == GRPC_CHANNEL_IDLE) outlived_its_connection = true;
      on_silence();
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
    return {Outcome::kRefusal, status.error_message(), code_of_grpc_status(status.error_code()),
            status.error_code(), trailers()};
  }

  Headers trailers() const {
    Headers headers;
    for (const auto& [name, value] : context.GetServerTrailingMetadata())
      headers.emplace_back(std::string(name.begin(), name.end()), std::string(value.begin(), value.end()));
    return headers;
  }
};

// This is a call with any number of messages each way. Any thread may write, before run() or during it. It
// reads while it writes, since a server that answers as it goes could otherwise block both sides.
class GrpcStream {
 public:
  GrpcStream(const SendOptions& options, std::shared_ptr<grpc::Channel> channel, std::string path)
      : attempt_{options, std::move(channel)}, path_(std::move(path)) {}

  GrpcAttempt& attempt() { return attempt_; }

  void write(std::string message) {
    const std::scoped_lock lock(mutex_);
    if (!can_write_) return;
    outbox_.push_back(std::move(message));
    write_next();
  }

  void end_writes() {
    const std::scoped_lock lock(mutex_);
    has_all_requests_ = true;
    write_next();
  }

  // Makes the call, and gives `take` each message that comes.
  grpc::Status run(const std::function<void(grpc::ByteBuffer&)>& take) {
    grpc::ByteBuffer incoming;
    stream_ = grpc::GenericStub(attempt_.channel).PrepareCall(&attempt_.context, path_, &attempt_.queue);
    stream_->StartCall(&outbox_);
    stream_->Read(&incoming, &incoming);
    bool reading = true;
    while (reading || stop_writing()) {
      const Stopwatch::time_point since = Stopwatch::now();
      const auto [tag, succeeded] = attempt_.next_event([&] {
        const std::chrono::milliseconds linger = attempt_.options.linger;
        if (linger.count() > 0 && Stopwatch::now() - since >= linger) end_writes();
      });
      if (tag == &outbox_) {
        on_written(succeeded);
      } else if (succeeded) {
        take(incoming);
        stream_->Read(&incoming, &incoming);
      } else {
        reading = false;
      }
    }
    grpc::Status status;
    stream_->Finish(&status, this);
    attempt_.next_event();
    return status;
  }

 private:
  // Returns whether a write is still under way.
  bool stop_writing() {
    const std::scoped_lock lock(mutex_);
    can_write_ = false;
    return writing_;
  }

  void on_written(bool succeeded) {
    const std::scoped_lock lock(mutex_);
    writing_ = false;
    if (!succeeded) can_write_ = false;
    write_next();
  }

  // The caller holds the lock.
  void write_next() {
    if (writing_ || !can_write_) return;
    if (!outbox_.empty()) {
      writing_ = true;
      stream_->Write(grpc_buffer_of(std::move(outbox_.front())), &outbox_);
      outbox_.pop_front();
    } else if (has_all_requests_) {
      writing_ = true;
      can_write_ = false;
      stream_->WritesDone(&outbox_);
    }
  }

  GrpcAttempt attempt_;
  const std::string path_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  std::mutex mutex_;
  std::deque<std::string> outbox_;
  bool writing_ = true;  // Starting the call counts as its first write.
  bool can_write_ = true;
  bool has_all_requests_ = false;
};

class GrpcRequestStream final : public RequestStream {
 public:
  explicit GrpcRequestStream(std::shared_ptr<GrpcStream> stream) : stream_(std::move(stream)) {}
  ~GrpcRequestStream() override { stream_->end_writes(); }

  void write(std::string message) override { stream_->write(std::move(message)); }

 private:
  const std::shared_ptr<GrpcStream> stream_;
};

class GrpcClient final : public Client {
 public:
  GrpcClient(ChannelMaker make_channel, ConnectionOptions options)
      : Client(Transport::kGrpc), make_channel_(std::move(make_channel)), options_(std::move(options)) {}

  void start_call(RawCall raw, OnAnswer on_answer) override {
    const std::shared_ptr<GrpcStream> stream =
        open(raw.path, {.cancellation = raw.cancellation}, raw.headers);
    stream->write(std::move(raw.body));
    threads_.start([this, stream] { return read_only_message(*stream); }, std::move(on_answer));
  }

  std::shared_ptr<RequestStream> start_stream(RawCall raw, OnAnswer on_answer) override {
    const std::shared_ptr<GrpcStream> stream =
        open(raw.path, {.cancellation = raw.cancellation}, raw.headers);
    auto requests = std::make_shared<GrpcRequestStream>(stream);
    const OnBytes pass_on = [on_answer](std::string message) { on_answer({.body = std::move(message)}); };
    threads_.start([this, stream, pass_on] { return read_to_end(*stream, Limit::kEachMessage, pass_on); },
                   [on_answer = std::move(on_answer)](RawAnswer end) {
                     end.is_end = true;
                     on_answer(std::move(end));
                   });
    return requests;
  }

 private:
  // What the limit on the size of a reply applies to. Messages that are only passed on do not add up.
  enum class Limit : std::uint8_t { kAllMessages, kEachMessage };

  static std::string path_to(std::string_view method) { return std::string(kGrpcServicePath).append(method); }

  Reply exchange(const Request& request, const SendOptions& options) override {
    Sent sent{.method = "ModelInfer"};
    std::string message;
    if (const auto* raw = std::get_if<RawGrpc>(&request)) {
      sent.method = raw->method;
      message = raw->body;
    } else {
      message =
          encoded_or_throw(encode_grpc_request(std::get<InferRequest>(request), grpc_form_of(options.wire)));
    }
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
    const std::string path = path_to(method);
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
    std::optional<std::string> bytes = take_grpc_bytes(response);
    if (!bytes) return {Outcome::kGarbled, "the call ended with OK but without a message"};
    return {.headers = attempt.trailers(), .body = *std::move(bytes)};
  }

  // This looks the same on the wire as a unary call, which would hold the message until the reply has come.
  Reply call_with_large_message(const std::string& method, std::string message, const SendOptions& options) {
    const std::shared_ptr<GrpcStream> stream = open(path_to(method), options);
    stream->write(std::move(message));
    return read_only_message(*stream);
  }

  Reply exchange_stream(std::span<const std::string> requests, const SendOptions& options,
                        const OnBytes& on_bytes) override {
    const std::shared_ptr<GrpcStream> stream = open(path_to(grpc_method_of(Action::kStreamInfer)), options);
    for (const std::string& request : requests) stream->write(request);
    if (options.linger.count() == 0) stream->end_writes();
    return read_to_end(*stream, Limit::kAllMessages, on_bytes);
  }

  std::shared_ptr<GrpcStream> open(std::string path, const SendOptions& options,
                                   const Headers& metadata = {}) {
    auto stream = std::make_shared<GrpcStream>(options, current_channel(), std::move(path));
    grpc::ClientContext& context = stream->attempt().context;
    prepare(context, options);
    for (const auto& [name, value] : metadata) {
      if (is_legal_metadata(name, value)) context.AddMetadata(name, value);
    }
    return stream;
  }

  // Runs a call whose one request has been written, and which is to get one message.
  Reply read_only_message(GrpcStream& stream) {
    stream.end_writes();
    std::vector<std::string> replies;
    Reply reply = read_to_end(stream, Limit::kAllMessages,
                              [&](std::string bytes) { replies.push_back(std::move(bytes)); });
    if (!reply.succeeded()) return reply;
    if (replies.size() != 1)
      return {Outcome::kGarbled, "the call ended with OK and " + count_of(replies.size(), "message")};
    reply.body = std::move(replies.front());
    return reply;
  }

  // Runs the call, and returns how it ended.
  Reply read_to_end(GrpcStream& stream, Limit limit, const OnBytes& on_bytes) {
    // It costs about this much to keep a message, however short.
    constexpr std::size_t kMessageOverheadBytes = 2048;
    std::size_t kept_bytes = 0;
    bool over_limit = false;
    const grpc::Status status = stream.run([&](grpc::ByteBuffer& message) {
      if (over_limit || kept_bytes + message.Length() > options_.max_reply_bytes) {
        over_limit = true;
        stream.attempt().context.TryCancel();
        return;
      }
      if (limit == Limit::kAllMessages) kept_bytes += message.Length() + kMessageOverheadBytes;
      on_bytes(take_grpc_bytes(message).value_or(""));
    });
    if (over_limit) return too_large(options_.max_reply_bytes);
    if (!status.ok()) return failed(status, stream.attempt());
    return {.headers = stream.attempt().trailers()};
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
  CallThreads threads_{Transport::kGrpc};
};

}  // namespace

Result<std::unique_ptr<Client>> make_grpc_client(const std::string& address,
                                                 const ConnectionOptions& options) {
  OIP_ASSIGN(ChannelMaker make_channel, grpc_channel_maker(address, options));
  return std::unique_ptr<Client>(std::make_unique<GrpcClient>(std::move(make_channel), options));
}

}  // namespace oipcheck::transport
