#include "mocks/grpc/grpc_exchange.h"

#include "backends/codecs/grpc_buffer.h"
#include "backends/tensor/text.h"
#include "mocks/engine/server.h"

namespace oipcheck::mocks {
namespace {

using TransportFault = transport::Delivery::TransportFault;

// Clients drop a status that makes the trailers longer than 8 KiB, and percent-encoding can triple it.
constexpr std::size_t kMaxStatusBytes = 600;
// A stream whose client does not read is not read either, once so much waits to be sent.
constexpr std::size_t kMaxOutboxBytes = std::size_t{64} << 20;
constexpr std::size_t kOutgoingOverheadBytes = 256;

void* tag_for(Continuation then) { return new Continuation(std::move(then)); }

std::size_t weight_of(const transport::RawAnswer& answer) {
  return kOutgoingOverheadBytes + answer.body.size();
}

bool is_streaming_method(std::string_view path) {
  return path.starts_with(kGrpcServicePath) &&
         path.substr(kGrpcServicePath.size()) == grpc_method_of(Action::kStreamInfer);
}

std::size_t size_as_header_lines(const Headers& headers) {
  constexpr std::string_view kPunctuation = ": \r\n";
  std::size_t size = 0;
  for (const auto& [name, value] : headers) size += name.size() + value.size() + kPunctuation.size();
  return size;
}

}  // namespace

void GrpcExchange::await_client(grpc::AsyncGenericService& service, Continuation then) {
  void* const end_tag = tag_for([self = shared_from_this()](bool /*succeeded*/) { self->on_call_ended(); });
  context_.AsyncNotifyWhenDone(end_tag);
  void* const start_tag = tag_for([end_tag, then = std::move(then)](bool came) {
    // gRPC never returns the tag for the end of a call that has not begun.
    if (!came) delete static_cast<Continuation*>(end_tag);
    then(came);
  });
  service.RequestCall(&context_, &stream_, &queue_, &queue_, start_tag);
}

void GrpcExchange::on_call_ended() {
  if (!context_.IsCancelled()) return;
  cancellation_.request_stop();
  // A delayed reply would keep the call open, and counted against the limit.
  hurry();
}

Headers GrpcExchange::metadata() const {
  Headers headers;
  for (const auto& [name, value] : context_.client_metadata())
    headers.emplace_back(std::string(name.data(), name.size()), std::string(value.data(), value.size()));
  return headers;
}

void GrpcExchange::serve(transport::Endpoint& endpoint) {
  Headers headers = metadata();
  if (size_as_header_lines(headers) > kMaxRequestHeaderBytes) {
    refuse(grpc::RESOURCE_EXHAUSTED,
           fmt::format("the metadata is larger than the limit of {} bytes", kMaxRequestHeaderBytes));
    return;
  }
  transport::RawCall call{.transport = Transport::kGrpc,
                          .path = context_.method(),
                          .headers = std::move(headers),
                          .cancellation = cancellation_.get_token()};
  const auto self = shared_from_this();
  if (is_streaming_method(call.path)) {
    const auto on_answer = [self](transport::RawAnswer answer) { self->send(std::move(answer), false); };
    guard([&] { read_stream(endpoint.start_stream(std::move(call), on_answer)); });
    return;
  }
  read([self, &endpoint, call = std::move(call)](std::optional<std::string> message) mutable {
    if (!message) return self->refuse(grpc::INVALID_ARGUMENT, "the call has no message");
    call.body = *std::move(message);
    endpoint.start_call(std::move(call),
                        [self](transport::RawAnswer answer) { self->send(std::move(answer), true); });
  });
}

void GrpcExchange::guard(const std::function<void()>& work) {
  try {
    work();
  } catch (const std::exception&) {
    // The system may have had no memory or no thread for it.
    refuse(grpc::INTERNAL, "the server failed while handling the request");
  }
}

void GrpcExchange::read(std::function<void(std::optional<std::string>)> take) {
  stream_.Read(&incoming_, tag_for([self = shared_from_this(), take = std::move(take)](bool succeeded) {
    self->guard([&] { take(succeeded ? take_grpc_bytes(self->incoming_) : std::nullopt); });
  }));
}

void GrpcExchange::read_stream(const std::shared_ptr<transport::RequestStream>& stream) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  if (outbox_bytes_ > kMaxOutboxBytes) {
    paused_read_ = [this, stream] { read_stream(stream); };
    return;
  }
  read([this, stream](std::optional<std::string> message) {
    if (!message) return;
    stream->write(*std::move(message));
    read_stream(stream);
  });
}

void GrpcExchange::send(transport::RawAnswer answer, bool last) {
  const std::scoped_lock lock(mutex_);
  if (ended_) return;
  outbox_bytes_ += weight_of(answer);
  const Clock::time_point due = Clock::now() + answer.delivery.delay;
  outbox_.push_back({std::move(answer), last, due});
  write_next();
}

void GrpcExchange::hurry() {
  const std::scoped_lock lock(mutex_);
  hurried_ = true;
  if (alarm_) alarm_->Cancel();
}

void GrpcExchange::write_next() {
  if (writing_ || ended_ || outbox_.empty()) return;
  writing_ = true;
  Outgoing& next = outbox_.front();
  // A message cannot be sent in parts, so a slow one is late.
  const Clock::time_point now = Clock::now();
  next.due = std::max(next.due, now) + std::exchange(next.answer.delivery.spread, {});
  if (next.due > now && !hurried_) {
    alarm_ = std::make_unique<grpc::Alarm>();
    alarm_->Set(&queue_, next.due, after_writing());
    return;
  }
  outbox_bytes_ -= weight_of(next.answer);
  write(std::move(next));
  outbox_.pop_front();
}

void GrpcExchange::write(Outgoing outgoing) {
  transport::RawAnswer& answer = outgoing.answer;
  // A stream's message that does not parse would hang Python's client, so the stream is lost instead.
  if (!outgoing.last && answer.delivery.transport_fault == TransportFault::kCutOff)
    answer = {grpc::UNAVAILABLE, "the stream was cut off"};
  const TransportFault fault = answer.delivery.transport_fault;
  if (fault == TransportFault::kReset) {
    context_.TryCancel();
    answer = {grpc::CANCELLED};
  }
  const bool has_message = answer.status == 0 && !answer.is_end;
  ended_ = outgoing.last || !has_message;
  for (const auto& [name, value] : answer.headers) {
    if (ended_ && transport::is_legal_metadata(name, value)) context_.AddTrailingMetadata(name, value);
  }
  if (!has_message) {
    const auto code = static_cast<grpc::StatusCode>(answer.status);
    stream_.Finish({code, excerpt(answer.body, kMaxStatusBytes)}, after_writing());
    return;
  }
  // A message that is one byte short never parses, whereas half of one might.
  if (fault == TransportFault::kCutOff && !answer.body.empty()) answer.body.pop_back();
  const grpc::ByteBuffer message = grpc_buffer_of(std::move(answer.body));
  if (ended_) {
    stream_.WriteAndFinish(message, {}, grpc::Status::OK, after_writing());
  } else {
    stream_.Write(message, after_writing());
  }
}

// A write to a client that has left fails at once, so the outbox empties either way.
void* GrpcExchange::after_writing() {
  return tag_for([self = shared_from_this()](bool /*succeeded*/) {
    std::unique_lock lock(self->mutex_);
    self->writing_ = false;
    self->write_next();
    const std::function<void()> resume = std::exchange(self->paused_read_, {});
    lock.unlock();
    if (resume) resume();
  });
}

}  // namespace oipcheck::mocks
