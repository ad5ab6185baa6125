#include "mocks/grpc/grpc_server.h"

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "backends/codecs/grpc_status.h"
#include "backends/tensor/text.h"
#include "mocks/grpc/grpc_methods.h"

namespace oipcheck {
namespace {

// Clients drop a status that makes the trailers longer than 8 KiB, and percent-encoding can triple it.
constexpr std::size_t kMaxStatusBytes = 600;
constexpr auto kShutdownGrace = std::chrono::milliseconds(500);

// The generic service hands over bytes, so a message that does not parse gets a real explanation, where
// a generated one would say INTERNAL and no more. No thread waits for a model.
class GrpcServer final : public Server {
 public:
  GrpcServer(const Service& service, ListenOptions options)
      : service_(service), options_(std::move(options)) {}

  ~GrpcServer() override {
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
    std::unique_lock lock(mutex_);
    on_last_call_.wait(lock, [this] { return calls_.empty(); });
    lock.unlock();
    queue_->Shutdown();
    if (poller_.joinable()) poller_.join();
  }

  Status start() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(options_.address_with(options_.port), grpc::InsecureServerCredentials(), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(static_cast<int>(options_.max_request_bytes));
    builder.RegisterAsyncGenericService(&generic_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    poller_ = std::thread(&GrpcServer::poll, this);
    if (!server_)
      return unavailable("cannot serve gRPC on {}: the address is in use or not this machine's",
                         options_.address_with(options_.port));
    await_call();
    return {};
  }

  std::string address() const override { return options_.address_with(port_); }

 private:
  // Has one operation outstanding at a time, and is that operation's tag.
  struct Call {
    enum class Stage : std::uint8_t { kAccepting, kReading, kFinishing };
    Stage stage = Stage::kAccepting;
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer request;
    std::list<Call>::iterator self;
  };

  void await_call() {
    const std::scoped_lock lock(mutex_);
    Call& call = calls_.emplace_front();
    call.self = calls_.begin();
    generic_.RequestCall(&call.context, &call.stream, queue_.get(), queue_.get(), &call);
  }

  void poll() {
    void* tag = nullptr;
    bool succeeded = false;
    while (queue_->Next(&tag, &succeeded)) {
      Call& call = *static_cast<Call*>(tag);
      if (call.stage == Call::Stage::kAccepting && succeeded) {
        await_call();
        call.stage = Call::Stage::kReading;
        call.stream.Read(&call.request, &call);
      } else if (call.stage == Call::Stage::kReading) {
        call.stage = Call::Stage::kFinishing;
        answer(call, succeeded);
      } else {
        const std::scoped_lock lock(mutex_);
        calls_.erase(call.self);
        if (calls_.empty()) on_last_call_.notify_all();
      }
    }
  }

  void answer(Call& call, bool was_read) {
    grpc::Slice message;
    if (!was_read || !call.request.DumpToSingleSlice(&message).ok()) {
      finish(call, invalid_argument("the call has no message"));
      return;
    }
    call.request.Clear();
    call_grpc_method(service_, call.context.method(),
                     {reinterpret_cast<const char*>(message.begin()), message.size()},
                     [this, &call](const Result<std::string>& reply) { finish(call, reply); });
  }

  // The lock keeps the poller from freeing the call while another thread is still inside it.
  void finish(Call& call, const Result<std::string>& reply) {
    const grpc::Slice slice = reply.ok() ? grpc::Slice(*reply) : grpc::Slice();
    const std::scoped_lock lock(mutex_);
    if (reply.ok()) {
      call.stream.WriteAndFinish(grpc::ByteBuffer(&slice, 1), {}, grpc::Status::OK, &call);
    } else {
      const auto code = static_cast<grpc::StatusCode>(grpc_status_of(reply.status().code()));
      call.stream.Finish({code, excerpt(reply.status().message(), kMaxStatusBytes)}, &call);
    }
  }

  const Service& service_;
  ListenOptions options_;
  int port_ = 0;
  grpc::AsyncGenericService generic_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::mutex mutex_;
  std::condition_variable on_last_call_;
  std::list<Call> calls_;
  std::thread poller_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_grpc_server(const Service& service, const ListenOptions& options) {
  auto server = std::make_unique<GrpcServer>(service, options);
  OIP_TRY(server->start());
  return std::unique_ptr<Server>(std::move(server));
}

}  // namespace oipcheck
