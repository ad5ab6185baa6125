// Faults and quirks of a whole stream. Each stands between the server and the mock's own handling of it.
#include <condition_variable>
#include <mutex>
#include <thread>

#include "backends/tensor/extensions.h"
#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using namespace std::chrono_literals;
using Stream = std::shared_ptr<transport::RequestStream>;

bool is_in_a_sequence(const std::string& message) {
  return decode_grpc_envelope(message).parameters.contains(kSequenceId);
}

// Lets the requests gather for a while, and then passes them on.
class GatheringStream final : public transport::RequestStream {
 public:
  struct Options {
    std::chrono::milliseconds pause;
    bool last_first = false;      // The steps of sequences keep their order all the same.
    bool drops_at_close = false;  // Those that are still waiting when the client closes its side are lost.
  };

  GatheringStream(Stream inner, Options options)
      : inner_(std::move(inner)), options_(options), thread_(std::bind_front(&GatheringStream::run, this)) {}

  void write(std::string message) override {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(message));
    on_request_.notify_one();
  }

 private:
  void run(const std::stop_token& closed) {
    std::unique_lock lock(mutex_);
    while (on_request_.wait(lock, closed, [this] { return !waiting_.empty(); })) {
      on_request_.wait_for(lock, closed, options_.pause, [] { return false; });
      if (closed.stop_requested() && options_.drops_at_close) return;
      if (options_.last_first && std::ranges::none_of(waiting_, is_in_a_sequence))
        std::ranges::reverse(waiting_);
      for (std::string& message : std::exchange(waiting_, {})) inner_->write(std::move(message));
    }
  }

  const Stream inner_;
  const Options options_;
  std::mutex mutex_;
  std::condition_variable_any on_request_;
  std::vector<std::string> waiting_;
  std::jthread thread_;  // It comes last, since it uses all of the above.
};

// Gives each request the inputs of the stream's first.
class PinnedStream final : public transport::RequestStream {
 public:
  explicit PinnedStream(Stream inner) : inner_(std::move(inner)) {}

  void write(std::string message) override {
    if (Result<GrpcRequest> decoded = decode_grpc_request(message); decoded.ok()) {
      if (first_inputs_.empty()) first_inputs_ = decoded->request.inputs;
      decoded->request.inputs = first_inputs_;
      if (auto encoded = encode_grpc_request(decoded->request, decoded->form); encoded.ok())
        message = *std::move(encoded);
    }
    inner_->write(std::move(message));
  }

 private:
  const Stream inner_;
  std::vector<Tensor> first_inputs_;
};

// Holds back a step in the middle of a sequence, and lets the next such step go first.
class OvertakingStream final : public transport::RequestStream {
 public:
  explicit OvertakingStream(Stream inner) : inner_(std::move(inner)) {}
  ~OvertakingStream() override { release(); }

  void write(std::string message) override {
    const Parameters parameters = decode_grpc_envelope(message).parameters;
    const auto lacks = [&](std::string_view name) {
      const Result<bool> flag = flag_parameter(parameters, name);
      return flag.ok() && !*flag;
    };
    const bool is_in_the_middle =
        parameters.contains(kSequenceId) && lacks(kSequenceStart) && lacks(kSequenceEnd);
    if (is_in_the_middle && !held_) {
      held_ = std::move(message);
      return;
    }
    if (!is_in_the_middle) release();
    inner_->write(std::move(message));
    release();
  }

 private:
  void release() {
    if (held_) inner_->write(*std::exchange(held_, std::nullopt));
  }

  const Stream inner_;
  std::optional<std::string> held_;
};

template <typename Wrapper, typename... Args>
decltype(Behaviour::around_stream) wrapped_in(Args... args) {
  return [args...](Stream inner) -> Stream { return std::make_shared<Wrapper>(std::move(inner), args...); };
}

}  // namespace

Behaviours stream_faults() {
  return {
      {.name = "stream.half-close",
       .description =
           "A request on a stream waits 30 ms, and is lost if the client closes its side meanwhile.",
       .around_stream =
           wrapped_in<GatheringStream>(GatheringStream::Options{.pause = 30ms, .drops_at_close = true})},
      {.name = "stream.own-responses",
       .description = "Each request on a stream is answered as if it had the inputs of the first.",
       .around_stream = wrapped_in<PinnedStream>()},
      {.name = "stream.survives-error",
       .description = "An error ends the stream.",
       .before_stream = [](Headers& metadata) { metadata.emplace_back("triton_grpc_error", "true"); }},
      {.name = "sequence.in-order",
       .description =
           "On a stream, a step in the middle of a sequence waits until the next has overtaken it.",
       .around_stream = wrapped_in<OvertakingStream>()},
  };
}

Behaviours stream_quirks() {
  return {{.name = "streams-last-first",
           .description = "Independent requests that arrive together on a stream are answered last first.",
           .around_stream =
               wrapped_in<GatheringStream>(GatheringStream::Options{.pause = 2ms, .last_first = true})}};
}

}  // namespace oipcheck::mocks
