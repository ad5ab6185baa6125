#include "harness/targets/embedded_target.h"

#include <condition_variable>
#include <list>
#include <map>

#include "backends/tensor/text.h"
#include "conformance/conversation/serving.h"
#include "fixtures/format/fixture_repository.h"
#include "harness/targets/fault_injector.h"
#include "harness/targets/inner_tensor_log.h"
#include "harness/targets/needs.h"
#include "harness/targets/timed_cancellation.h"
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
      : models_(scenario.models),
        repository_(scenario.repository),
        device_(device),
        faults_(device),
        inner_tensors_(device),
        slot_(slot),
        endpoint_(endpoint) {
    mocks::EngineOptions options{models_,
                                 clock_,
                                 device,
                                 faults_.input_device(),
                                 faults_.output_device(),
                                 scenario.pinned_pool_bytes.value_or(backends::kDefaultPinnedPoolBytes),
                                 hooks()};
    options.find_called_model = std::bind_front(&EmbeddedSession::versions_of, this);
    options.change_model = std::bind_front(&EmbeddedSession::change_model, this);
    auto engine = std::make_unique<mocks::Engine>(std::move(options));
    engine_ = engine.get();
    slot_.replace(std::move(engine));
  }

  ~EmbeddedSession() override { slot_.replace(nullptr); }

  const Status& start_status() const { return engine_.load()->start_status(); }

  transport::Endpoint& endpoint() override { return endpoint_; }
  conformance::EngineControl* engine() override { return this; }

  std::optional<std::string> why_absent(const Request& request,
                                        const transport::Reply& /*refusal*/) override {
    const std::optional<conformance::ModelVersion> wanted = conformance::model_needed_by(request);
    if (!wanted) return std::nullopt;
    const Status status = engine_.load()->model_metadata(wanted->model, wanted->version).status();
    if (status.code() != Code::kNotFound) return std::nullopt;
    return "the mock does not serve the model: " + printable(status.message());
  }

  std::vector<std::string> close() override {
    slot_.replace(nullptr);
    return device_.audit();
  }

  ModelNotes model_notes() override {
    const std::scoped_lock lock(mutex_);
    return notes_;
  }

 private:
  Result<std::vector<backends::ModelSpec>> versions_of(const std::string& name) const {
    if (const backends::ModelSpec* model = find_named(models_, name);
        model != nullptr && !model->from_repository)
      return std::vector{*model};
    if (repository_) return repository_->versions_of(name);
    return std::vector<backends::ModelSpec>();
  }

  // A Python model has asked for this. Any model that it can call counts as loaded until it is unloaded.
  Status change_model(const backends::ModelChange& change) {
    if (change.sent.config_json || !change.sent.files.empty())
      return unimplemented(
          "under a fixture, a model cannot be loaded with another configuration or other files");
    OIP_ASSIGN(std::vector<backends::ModelSpec> versions, versions_of(change.model));
    const bool loads = change.kind == backends::ModelChange::Kind::kLoad;
    if (loads && versions.empty()) return not_found("there is no model {} to load", cite(change.model));
    // The engine is not there yet while its first models start.
    mocks::Engine* const engine = engine_;
    if (engine == nullptr || (loads && engine->model_spec(change.model).ok())) return {};
    if (!loads) versions.clear();
    return engine->replace_model(change.model, std::move(versions));
  }

  void begin(const fixtures::Step& step) override {
    faults_.restart(step.faults);
    inner_tensors_.restart(step, models_);
    clock_.advance(step.advance.value_or(backends::Duration(0)));
    step_start_ = clock_.now();
    take_times();
    const std::scoped_lock lock(mutex_);
    response_times_.clear();
  }

  conformance::EngineRecord finish(const fixtures::Step& step) override {
    std::unique_lock waiting(mutex_);
    auto cancellations = std::exchange(cancellations_, {});
    waiting.unlock();
    // A request that was given up may still be running, and the next step is not to race with it.
    cancellations.clear();
    conformance::EngineRecord record{.waited = clock_.now() - step_start_,
                                     .device_calls = faults_.device_calls(),
                                     .idle_faults = faults_.why_faults_never_struck(),
                                     .inner_tensors = inner_tensors_.take()};
    for (const fixtures::ExpectedState& state : step.expect.states)
      record.states.push_back(engine_.load()->sequence_state(state.model, state.sequence_id));
    const std::scoped_lock lock(mutex_);
    record.batches.swap(batches_);
    for (const auto& [id, times] : response_times_) record.response_times[id] = *times;
    return record;
  }

  void place_next(backends::RequestMemory memory) override {
    const std::scoped_lock lock(mutex_);
    next_memory_ = std::move(memory);
    next_cancellation_.reset();
    next_time_ = times_.emplace_back(std::make_shared<backends::Duration>(0));
  }

  std::vector<backends::Duration> take_times() override {
    const std::scoped_lock lock(mutex_);
    std::vector<backends::Duration> times;
    for (const auto& time : std::exchange(times_, {})) times.push_back(*time);
    return times;
  }

  void give_up_next(backends::Duration time, std::stop_source source) override {
    const std::scoped_lock lock(mutex_);
    next_cancellation_ = {time, std::move(source)};
  }

  void hold() override { engine_.load()->hold(); }
  void release() override { engine_.load()->release(); }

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
    return engine_.load()->model_spec(name);
  }

  void prepare(mocks::Job& job) {
    const std::scoped_lock lock(mutex_);
    job.memory = next_memory_;
    time_each_response(job);
    job.done = [this, done = std::move(job.done), time = std::exchange(next_time_, nullptr),
                arrival = clock_.now()](Result<InferResponse> response) {
      note_answer(response, clock_.now() - arrival, time.get());
      done(std::move(response));
    };
    if (auto next = std::exchange(next_cancellation_, std::nullopt)) {
      const auto computes = [](const backends::ModelSpec& model) { return model.file && !model.stubs; };
      cancellations_.emplace_back(job, clock_, next->first, std::ranges::any_of(models_, computes),
                                  next->second);
    }
  }

  // The caller holds the lock.
  void time_each_response(mocks::Job& job) {
    const auto times = std::make_shared<std::vector<backends::Duration>>();
    response_times_[job.request.id] = times;
    for (mocks::InferCallback* callback : {&job.more, &job.done}) {
      if (!*callback) continue;
      *callback = [this, times, next = std::move(*callback),
                   arrival = clock_.now()](Result<InferResponse> response) {
        std::unique_lock lock(mutex_);
        times->push_back(clock_.now() - arrival);
        lock.unlock();
        next(std::move(response));
      };
    }
  }

  void note_answer(const Result<InferResponse>& response, backends::Duration took, backends::Duration* time) {
    const std::scoped_lock lock(mutex_);
    if (time != nullptr) *time = took;
    if (response.ok() && response->made_up) notes_.made_up.insert(response->model);
  }

  mocks::EngineHooks hooks() {
    return {.on_arrival = [this](mocks::Job& job) { prepare(job); },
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
            .on_output = [this](Tensor& output) { faults_.tamper(output); },
            .on_inner_tensor = std::bind_front(&InnerTensorLog::note, &inner_tensors_),
            .on_breach =
                [this](const backends::Breach& breach) {
                  const std::scoped_lock lock(mutex_);
                  notes_.breaches.push_back(breach);
                }};
  }

  const std::vector<backends::ModelSpec> models_;
  const std::shared_ptr<fixtures::FixtureRepository> repository_;
  backends::Device& device_;
  FaultInjector faults_;
  InnerTensorLog inner_tensors_;
  mocks::SimulatedClock clock_;
  mocks::EngineSlot& slot_;
  std::atomic<mocks::Engine*> engine_ = nullptr;  // In the slot.
  transport::Endpoint& endpoint_;
  mocks::Instant step_start_;

  std::mutex mutex_;
  std::condition_variable on_progress_;
  backends::RequestMemory next_memory_;
  // A request that was given up may be answered after its time has been taken.
  std::vector<std::shared_ptr<backends::Duration>> times_;
  std::shared_ptr<backends::Duration> next_time_;
  std::map<std::string, std::shared_ptr<std::vector<backends::Duration>>> response_times_;
  std::size_t queued_count_ = 0;
  fixtures::Batches batches_;
  std::optional<std::pair<backends::Duration, std::stop_source>> next_cancellation_;
  std::list<TimedCancellation> cancellations_;
  ModelNotes notes_;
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
    for (const backends::ModelSpec* model : models_asked_by(scenario)) {
      if (auto stop = prepare_model(*model)) return *std::move(stop);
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
  service.shared_memory = {true, device.get()};
  service.journal_bytes = 0;
  return std::make_unique<EmbeddedTarget>(std::move(device), timeout, std::move(service));
}

}  // namespace oipcheck::harness
