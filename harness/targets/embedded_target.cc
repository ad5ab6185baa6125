#include "harness/targets/embedded_target.h"

#include <condition_variable>
#include <future>
#include <map>
#include <set>

#include "backends/tensor/text.h"
#include "conformance/probes/serving.h"
#include "harness/targets/client.h"
#include "harness/targets/fault_injector.h"
#include "harness/targets/needs.h"
#include "harness/targets/send_exchange.h"
#include "mocks/grpc/grpc_server.h"
#include "mocks/rest/rest_server.h"

namespace oipcheck {
namespace {

class EmbeddedSession final : public Session {
 public:
  EmbeddedSession(const Case& scenario, Device& device, EngineSlot& slot, Client& client, SendOptions options)
      : device_(device), faults_(device), slot_(slot), client_(client), options_(options) {
    auto engine = std::make_unique<Engine>(
        EngineOptions{scenario.models, clock_, device, faults_.input_device(), faults_.output_device(),
                      scenario.pinned_pool_bytes.value_or(kDefaultPinnedPoolBytes), hooks()});
    engine_ = engine.get();
    slot_.replace(std::move(engine));
  }

  ~EmbeddedSession() override { slot_.replace(nullptr); }

  StepRecord run(const Step& step, Patience /*patience*/) override {
    faults_.restart(step.faults);
    clock_.advance(step.advance.value_or(Duration(0)));
    const Instant start = clock_.now();
    std::vector<Reply> replies;
    std::optional<StreamReply> stream;
    if (step.streamed) {
      std::vector<InferRequest> requests;
      requests.reserve(step.exchanges.size());
      for (const Exchange& exchange : step.exchanges)
        requests.push_back(std::get<InferRequest>(exchange.request));
      place_next({});
      stream = client_.stream(requests, options_);
    } else if (step.exchanges.size() == 1) {
      replies.push_back(send(step.exchanges.front()));
    } else {
      replies = send_together(step.exchanges);
    }

    EngineRecord record{.waited = clock_.now() - start,
                        .device_calls = faults_.device_calls(),
                        .idle_faults = faults_.why_faults_never_struck()};
    for (const ExpectedState& state : step.expect.states)
      record.states.push_back(engine_->sequence_state(state.model, state.sequence_id));
    const std::scoped_lock lock(mutex_);
    record.batches.swap(batches_);
    return {std::move(replies), std::move(record), std::move(stream)};
  }

  std::optional<std::string> why_absent(const Request& request, const Reply& /*refusal*/) override {
    const std::optional<ModelVersion> wanted = model_needed_by(request);
    if (!wanted) return std::nullopt;
    const Status status = engine_->model_metadata(wanted->model, wanted->version).status();
    if (status.code() != Code::kNotFound) return std::nullopt;
    return "the mock does not serve the model: " + printable(status.message());
  }

  const Status& start_status() const { return engine_->start_status(); }
  Result<ModelSpec> model(std::string_view name) const override { return engine_->model_spec(name); }

  std::vector<std::string> close() override {
    slot_.replace(nullptr);
    return device_.audit();
  }

 private:
  EngineHooks hooks() {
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

  void place_next(RequestMemory memory) {
    const std::scoped_lock lock(mutex_);
    next_memory_ = std::move(memory);
  }

  Reply send(const Exchange& exchange) {
    place_next(exchange.memory.value_or(RequestMemory()));
    SendOptions options = options_for(exchange, options_.wire);
    options.timeout = options_.timeout;
    return send_exchange([&](const Request& request) { return client_.send(request, options); }, options.wire,
                         exchange, exchange.request)
        .reply;
  }

  // Each request is sent once the one before is queued or answered, so the order is the fixture's.
  std::vector<Reply> send_together(const std::vector<Exchange>& exchanges) {
    std::set<const Exchange*> answered;
    const auto send_and_report = [&](const Exchange* exchange) {
      // The task holds back an exception until the report is made.
      std::packaged_task<Reply()> task([&] { return send(*exchange); });
      task();
      const std::scoped_lock lock(mutex_);
      answered.insert(exchange);
      on_progress_.notify_one();
      return task.get_future().get();
    };
    std::vector<std::future<Reply>> pending;
    pending.reserve(exchanges.size());
    engine_->hold();
    for (const Exchange& exchange : exchanges) {
      std::unique_lock lock(mutex_);
      const std::size_t queued_before = queued_count_;
      pending.push_back(std::async(std::launch::async, send_and_report, &exchange));
      on_progress_.wait(lock, [&] { return queued_count_ > queued_before || answered.contains(&exchange); });
    }
    engine_->release();
    std::vector<Reply> replies;
    replies.reserve(pending.size());
    for (std::future<Reply>& reply : pending) replies.push_back(reply.get());
    return replies;
  }

  Device& device_;
  FaultInjector faults_;
  SimulatedClock clock_;
  EngineSlot& slot_;
  Engine* engine_ = nullptr;  // In the slot.
  Client& client_;
  SendOptions options_;

  std::mutex mutex_;
  std::condition_variable on_progress_;
  RequestMemory next_memory_;
  std::size_t queued_count_ = 0;
  Batches batches_;
};

class EmbeddedTarget final : public Target {
 public:
  EmbeddedTarget(std::unique_ptr<Device> device, std::chrono::milliseconds timeout, ServiceOptions service)
      : device_(std::move(device)), timeout_(timeout), service_(slot_, std::move(service)) {}

  bool offers(Wire /*wire*/) const override { return true; }
  bool is_third_party() const override { return false; }
  bool advertises_binary() const override { return true; }

  Result<Opening> open(const Case& scenario, Wire wire) override {
    if (const int needed = gpus_needed(scenario); needed > device_->gpu_count()) {
      return Opening(
          Skip{fmt::format("needs {}; this machine has {}", count_of(needed, "GPU"), device_->gpu_count())});
    }
    for (const Step& step : scenario.steps) {
      for (const Exchange& exchange : step.exchanges) {
        const ModelSpec* model = find_named(scenario.models, exchange.model());
        if (auto stop = model == nullptr ? std::nullopt : prepare_model(*model)) return *std::move(stop);
      }
    }
    std::unique_ptr<Client>& client = clients_[transport_of(wire)];
    if (!client) {
      OIP_ASSIGN(client, connect(transport_of(wire)));
    }
    auto session = std::make_unique<EmbeddedSession>(scenario, *device_, slot_, *client,
                                                     SendOptions{.wire = wire, .timeout = timeout_});
    return session->start_status().ok() ? Opening(std::move(session))
                                        : Unfit{session->start_status().message()};
  }

 private:
  Result<std::unique_ptr<Client>> connect(Transport transport) {
    if (transport == Transport::kNone) return make_direct_client(service_);
    const bool rest = transport == Transport::kRest;
    OIP_ASSIGN(auto server, rest ? start_rest_server(service_, {}) : start_grpc_server(service_, {}));
    const std::string address = servers_.emplace_back(std::move(server))->address();
    return rest ? make_rest_client(address) : make_grpc_client(address);
  }

  std::unique_ptr<Device> device_;
  std::chrono::milliseconds timeout_;
  EngineSlot slot_;
  Service service_;
  std::vector<std::unique_ptr<Server>> servers_;
  std::map<Transport, std::unique_ptr<Client>>
      clients_;  // Last: a server stops at once if its clients have left.
};

}  // namespace

std::unique_ptr<Target> make_embedded_target(std::unique_ptr<Device> device,
                                             std::chrono::milliseconds timeout, ServiceOptions service) {
  service.shared_memory.system = true;
  service.journal_bytes = 0;
  return std::make_unique<EmbeddedTarget>(std::move(device), timeout, std::move(service));
}

}  // namespace oipcheck
