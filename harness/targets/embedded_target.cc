#include "harness/targets/embedded_target.h"

#include <condition_variable>
#include <map>

#include "backends/tensor/text.h"
#include "conformance/conversation/serving.h"
#include "harness/targets/fault_injector.h"
#include "harness/targets/needs.h"
#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"
#include "mocks/routes/service_endpoint.h"
#include "transport/clients/client.h"

namespace oipcheck::harness {
namespace {

// This offers the mock's service on all five forms. A server's socket opens on first use, and stays open.
class EmbeddedEndpoint final : public transport::EndpointWrapper {
 public:
  EmbeddedEndpoint(transport::Endpoint& service, mocks::Profile profile, std::chrono::milliseconds timeout)
      : transport::EndpointWrapper(service), service_(service), profile_(profile), timeout_(timeout) {}

  // Call it before any request of that form, and from one thread at a time.
  Status connect(Wire wire) {
    if (offers(wire)) return {};
    OIP_ASSIGN(auto client, serve_on(transport_of(wire)));
    clients_[transport_of(wire)] = std::move(client);
    return {};
  }

  bool offers(Wire wire) const override {
    return service_.offers(wire) || clients_.contains(transport_of(wire));
  }

  transport::Reply send(const Request& request, const transport::SendOptions& options) override {
    if (service_.offers(options.wire)) return service_.send(request, options.within(timeout_));
    return clients_.at(transport_of(options.wire))->send(request, options.within(timeout_));
  }

  transport::Reply stream(std::span<const InferRequest> requests, const transport::SendOptions& options,
                          const transport::OnMessage& on_message) override {
    return clients_.at(Transport::kGrpc)->stream(requests, options.within(timeout_), on_message);
  }

 private:
  // Starts a server, and returns a client of it.
  Result<std::unique_ptr<transport::Client>> serve_on(Transport transport) {
    if (transport == Transport::kRest) {
      OIP_ASSIGN(auto server,
                 mocks::start_rest_server(
                     service_, {.unknown_encoding_status = mocks::unknown_encoding_status(profile_)}));
      return transport::make_rest_client(servers_.emplace_back(std::move(server))->address());
    }
    OIP_ASSIGN(auto server, mocks::start_grpc_server(service_, {}));
    return transport::make_grpc_client(servers_.emplace_back(std::move(server))->address());
  }

  transport::Endpoint& service_;
  mocks::Profile profile_;
  std::chrono::milliseconds timeout_;
  std::vector<std::unique_ptr<mocks::Server>> servers_;
  // They come last, since a server stops at once if its clients have left.
  std::map<Transport, std::unique_ptr<transport::Client>> clients_;
};

// A fresh engine on a simulated clock, in the slot behind the endpoint.
class EmbeddedSession final : public Session, private conformance::EngineControl {
 public:
  EmbeddedSession(const fixtures::Case& scenario, backends::Device& device, mocks::EngineSlot& slot,
                  transport::Endpoint& endpoint)
      : device_(device), faults_(device), slot_(slot), endpoint_(endpoint) {
    auto engine = std::make_unique<mocks::Engine>(mocks::EngineOptions{
        scenario.models, clock_, device, faults_.input_device(), faults_.output_device(),
        scenario.pinned_pool_bytes.value_or(backends::kDefaultPinnedPoolBytes), hooks()});
    engine_ = engine.get();
    slot_.replace(std::move(engine));
  }

  ~EmbeddedSession() override { slot_.replace(nullptr); }

  const Status& start_status() const { return engine_->start_status(); }

  transport::Endpoint& endpoint() override { return endpoint_; }
  conformance::EngineControl* engine() override { return this; }

  std::optional<std::string> why_absent(const Request& request,
                                        const transport::Reply& /*refusal*/) override {
    const std::optional<conformance::ModelVersion> wanted = conformance::model_needed_by(request);
    if (!wanted) return std::nullopt;
    const Status status = engine_->model_metadata(wanted->model, wanted->version).status();
    if (status.code() != Code::kNotFound) return std::nullopt;
    return "the mock does not serve the model: " + printable(status.message());
  }

  std::vector<std::string> close() override {
    slot_.replace(nullptr);
    return device_.audit();
  }

 private:
  void begin(const fixtures::Step& step) override {
    faults_.restart(step.faults);
    clock_.advance(step.advance.value_or(backends::Duration(0)));
    step_start_ = clock_.now();
  }

  conformance::EngineRecord finish(const fixtures::Step& step) override {
    conformance::EngineRecord record{.waited = clock_.now() - step_start_,
                                     .device_calls = faults_.device_calls(),
                                     .idle_faults = faults_.why_faults_never_struck()};
    for (const fixtures::ExpectedState& state : step.expect.states)
      record.states.push_back(engine_->sequence_state(state.model, state.sequence_id));
    const std::scoped_lock lock(mutex_);
    record.batches.swap(batches_);
    return record;
  }

  void place_next(backends::RequestMemory memory) override {
    const std::scoped_lock lock(mutex_);
    next_memory_ = std::move(memory);
  }

  void hold() override { engine_->hold(); }
  void release() override { engine_->release(); }

  void await_queued(const std::function<void(std::function<void()>)>& start) override {
    const auto answered = std::make_shared<bool>(false);
    std::unique_lock lock(mutex_);
    const std::size_t queued_before = queued_count_;
    start([this, answered] {
      const std::scoped_lock other_thread(mutex_);
      *answered = true;
      on_progress_.notify_one();
    });
    on_progress_.wait(lock, [&] { return queued_count_ > queued_before || *answered; });
  }

  Result<backends::ModelSpec> model(std::string_view name) const override {
    return engine_->model_spec(name);
  }

  mocks::EngineHooks hooks() {
    return {.memory_of_next_request =
                [this] {
                  const std::scoped_lock lock(mutex_);
                  return next_memory_;
                },
            .on_queued =
                [this] {
                  const std::scoped_lock lock(mutex_);
                  ++queued_count_;
                  on_progress_.notify_one();
                },
            .on_batch =
                [this](std::vector<std::int64_t> rows) {
                  const std::scoped_lock lock(mutex_);
                  batches_.push_back(std::move(rows));
                },
            .on_output = [this](Tensor& output) { faults_.tamper(output); }};
  }

  backends::Device& device_;
  FaultInjector faults_;
  mocks::SimulatedClock clock_;
  mocks::EngineSlot& slot_;
  mocks::Engine* engine_ = nullptr;  // In the slot.
  transport::Endpoint& endpoint_;
  mocks::Instant step_start_;

  std::mutex mutex_;
  std::condition_variable on_progress_;
  backends::RequestMemory next_memory_;
  std::size_t queued_count_ = 0;
  fixtures::Batches batches_;
};

class EmbeddedTarget final : public Target {
 public:
  EmbeddedTarget(std::unique_ptr<backends::Device> device, std::chrono::milliseconds timeout,
                 mocks::ServiceOptions service)
      : device_(std::move(device)),
        service_(slot_, std::move(service)),
        endpoint_(served_, service_.profile, timeout) {}

  bool offers(Wire /*wire*/) const override { return true; }
  bool is_third_party() const override { return false; }
  bool advertises_binary() const override { return true; }

  Result<OpenResult> open(const fixtures::Case& scenario, Wire wire) override {
    if (const int needed = gpus_needed(scenario); needed > device_->gpu_count()) {
      return OpenResult(conformance::Skip{
          fmt::format("needs {}; this machine has {}", count_of(needed, "GPU"), device_->gpu_count())});
    }
    for (const fixtures::Step& step : scenario.steps) {
      for (const fixtures::Exchange& exchange : step.exchanges) {
        const backends::ModelSpec* model = find_named(scenario.models, exchange.model());
        if (model == nullptr) continue;
        if (auto stop = prepare_model(*model)) return *std::move(stop);
      }
    }
    OIP_TRY(endpoint_.connect(wire));
    auto session = std::make_unique<EmbeddedSession>(scenario, *device_, slot_, endpoint_);
    if (!session->start_status().ok()) return OpenResult(SetupFailure{session->start_status().message()});
    return OpenResult(std::move(session));
  }

  Result<std::unique_ptr<Session>> open_for_questions(std::vector<backends::ModelSpec> models) override {
    for (const Wire wire : kWires) OIP_TRY(endpoint_.connect(wire));
    return {std::make_unique<EmbeddedSession>(fixtures::Case{.models = std::move(models)}, *device_, slot_,
                                              endpoint_)};
  }

 private:
  std::unique_ptr<backends::Device> device_;
  mocks::EngineSlot slot_;
  mocks::Service service_;
  mocks::ServiceEndpoint served_{service_};
  EmbeddedEndpoint endpoint_;
};

}  // namespace

std::unique_ptr<Target> make_embedded_target(std::unique_ptr<backends::Device> device,
                                             std::chrono::milliseconds timeout,
                                             mocks::ServiceOptions service) {
  service.shared_memory.system = true;
  service.journal_bytes = 0;
  return std::make_unique<EmbeddedTarget>(std::move(device), timeout, std::move(service));
}

}  // namespace oipcheck::harness
