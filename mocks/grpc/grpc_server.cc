#include "mocks/grpc/grpc_server.h"

#include <grpcpp/server_builder.h>

#include <condition_variable>
#include <set>
#include <thread>

#include "backends/system/start_thread.h"
#include "mocks/grpc/grpc_exchange.h"

namespace oipcheck::mocks {
namespace {

constexpr auto kShutdownGrace = std::chrono::milliseconds(500);
constexpr std::size_t kMaxOpenCalls = 20'000;
// Past its own limit gRPC resets the stream, so that limit lies well beyond the one that we explain.
constexpr int kMaxTransportMetadataBytes = 1 << 20;

std::shared_ptr<grpc::ServerCredentials> credentials_for(const ServerTls& tls) {
  if (!tls.enabled()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(tls.client_authorities.empty()
                                                ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                                : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_authorities;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate_chain});
  return grpc::SslServerCredentials(options);
}

// The generic service hands over bytes, so a message that does not parse gets a real explanation, where
// a generated one would say INTERNAL and no more. No thread waits for a model.
class GrpcServer final : public Server {
 public:
  GrpcServer(transport::Endpoint& endpoint, ListenOptions options)
      : endpoint_(endpoint), options_(std::move(options)) {}

  ~GrpcServer() override {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    for (GrpcExchange* exchange : exchanges_) exchange->hurry();
    lock.unlock();
    if (server_) server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
    lock.lock();
    on_last_exchange_.wait(lock, [this] { return exchanges_.empty(); });
    lock.unlock();
    queue_->Shutdown();
    if (poller_.joinable()) {
      poller_.join();
    } else {
      poll();
    }
  }

  Status start() {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(options_.address_with(options_.port), credentials_for(options_.tls), &port_);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, kMaxTransportMetadataBytes);
    builder.SetMaxReceiveMessageSize(static_cast<int>(options_.max_request_bytes));
    builder.RegisterAsyncGenericService(&generic_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    OIP_ASSIGN(poller_, start_thread([this] { poll(); }));
    if (!server_)
      return unavailable("cannot serve gRPC on {}: the address is in use or not this machine's",
                         options_.address_with(options_.port));
    await_client();
    return {};
  }

  std::string address() const override { return options_.address_with(port_); }

 private:
  // Returns how many calls are open.
  std::size_t await_client() {
    std::unique_lock lock(mutex_);
    const std::size_t open = exchanges_.size();
    if (stopping_) return open;
    const std::shared_ptr<GrpcExchange> exchange(new GrpcExchange(*queue_),
                                                 [this](GrpcExchange* done) { retire(done); });
    exchanges_.insert(exchange.get());
    lock.unlock();
    exchange->await_client(generic_, [this, exchange](bool came) {
      if (!came) return;
      if (await_client() <= kMaxOpenCalls) {
        exchange->serve(endpoint_);
      } else {
        exchange->refuse(grpc::RESOURCE_EXHAUSTED,
                         fmt::format("the server already has the limit of {} open calls", kMaxOpenCalls));
      }
    });
    return open;
  }

  void retire(GrpcExchange* exchange) {
    const std::scoped_lock lock(mutex_);
    exchanges_.erase(exchange);
    delete exchange;
    if (exchanges_.empty()) on_last_exchange_.notify_all();
  }

  void poll() {
    void* tag = nullptr;
    bool succeeded = false;
    while (queue_->Next(&tag, &succeeded))
      (*std::unique_ptr<Continuation>(static_cast<Continuation*>(tag)))(succeeded);
  }

  transport::Endpoint& endpoint_;
  ListenOptions options_;
  int port_ = 0;
  grpc::AsyncGenericService generic_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::mutex mutex_;
  std::condition_variable on_last_exchange_;
  std::set<GrpcExchange*> exchanges_;
  bool stopping_ = false;
  std::thread poller_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_grpc_server(transport::Endpoint& endpoint,
                                                  const ListenOptions& options) {
  auto server = std::make_unique<GrpcServer>(endpoint, options);
  OIP_TRY(server->start());
  return std::unique_ptr<Server>(std::move(server));
}

}  // namespace oipcheck::mocks
