#include "backends/python/python_model.h"

#include "backends/codecs/grpc_parse.h"
#include "backends/codecs/json_writer.h"
#include "backends/codecs/proto_json.h"
#include "backends/codecs/rest_codec.h"
#include "backends/models/request_model.h"
#include "backends/python/python_instance.h"
#include "oip_model_config.pb.h"

namespace oipcheck::backends {
namespace {

using RealTime = std::chrono::steady_clock;

// When the server stops, a model has so long to notice that its requests are cancelled.
constexpr std::chrono::seconds kTimeToStop(1);
constexpr std::chrono::seconds kLongestFinalize(10);

std::string arguments_of_initialize(const ModelSpec& spec, const std::string& model_folder,
                                    std::size_t instance) {
  using Group = inference::ModelInstanceGroup;
  const auto config = *parse_grpc<inference::ModelConfig>(spec.config);
  const InstanceSpec& own = spec.instances.at(instance);
  const Group& group = config.instance_group(own.group);
  JsonWriter json;
  json.begin_object().key("model_config").string(to_json(config));
  // The model is to work where its tensors are, so one that asks for a GPU is told to use the CPU.
  json.key("model_instance_kind").string(group.kind() == Group::KIND_MODEL ? "MODEL" : "CPU");
  json.key("model_instance_name").string(fmt::format("{}_{}", group.name(), own.place_in_group));
  json.key("model_instance_device_id").string("0").key("model_repository").string(model_folder);
  json.key("model_version").string(spec.version).key("model_name").string(spec.name);
  return json.end_object().take();
}

// Apart from the listener's functions, it is used only on the instance's thread once it has started.
class PythonModel final : public Model {
 public:
  PythonModel(ModelSpec spec, PythonSource source, ModelResources resources)
      : spec_(std::move(spec)), source_(std::move(source)), resources_(std::move(resources)) {}

  ~PythonModel() override {
    if (instance_) instance_->finalize(std::min<std::chrono::milliseconds>(patience(), kLongestFinalize));
  }

  Status start(ModelSpec& /*spec*/) override { return start_process(); }

  void execute(std::vector<ModelRequest> batch) override {
    check_process();
    if (instance_ && open_.empty() && is_reset_.exchange(false)) {
      instance_->finalize(patience());
      end_process({});
    }
    is_used_ = true;
    if (!instance_) is_reset_ = false;
    const Status running = instance_ ? Status() : start_process().within("the model does not start again");
    std::vector<std::pair<std::uint64_t, InferRequest>> fetched;
    for (ModelRequest& request : batch) {
      Result<InferRequest> inputs = running.ok() ? request_for_python(request) : running;
      if (!inputs.ok()) {
        request.respond(inputs.status(), true);
        continue;
      }
      fetched.emplace_back(request.serial, *std::move(inputs));
      open(std::move(request));
    }
    for (const auto& [serial, request] : fetched) {
      if (const Status sent = send(serial, request, serial == fetched.back().first); !sent.ok()) {
        end_after_breach("backend.no-crash",
                         fmt::format("a request could not be sent ({}), and its process {}", sent.message(),
                                     instance_->kill()));
        break;
      }
    }
    for (const auto& [serial, request] : fetched) {
      if (auto early = early_responses_.extract(serial)) take_messages(early.mapped());
    }
    update_clock_hold();
  }

  void reset() override { is_reset_ = is_used_.exchange(false) || is_reset_; }

  void stop() override {
    const std::scoped_lock lock(mutex_);
    stop_deadline_ = RealTime::now() + kTimeToStop;
  }

 private:
  struct OpenRequest {
    ModelRequest request;
    RealTime::time_point deadline;
    bool is_released = false;
    bool has_called = false;
    bool made_up = false;
  };

  struct OpenCall {
    InferRequest request;  // The other model reads its inputs where they are.
    std::stop_source cancellation;
  };

  std::chrono::milliseconds patience() const { return source_.options.patience; }
  bool is_iterative() const { return spec_.sequence && spec_.sequence->iterative; }

  Status start_process() {
    OIP_ASSIGN(auto process, source_.fresh_process());
    instance_ = std::make_shared<PythonInstance>(spec_.name, *resources_.server, listener_for(++life_));
    const std::string args = arguments_of_initialize(spec_, source_.model_folder, resources_.instance);
    const Status status =
        instance_->start(std::move(process), args, source_.options.start_limit(), patience());
    if (!status.ok()) std::exchange(instance_, nullptr)->kill();
    return status;
  }

  PythonInstance::Listener listener_for(std::uint64_t life) {
    const auto on_messages = [this, life](std::vector<PythonMessage> messages) {
      const auto kept = std::make_shared<std::vector<PythonMessage>>(std::move(messages));
      resources_.thread->post([this, life, kept] {
        if (is_current(life)) take_messages(*kept);
        update_clock_hold();
      });
    };
    const auto on_tick = [this] {
      if (!has_open_requests_) return;
      resources_.thread->post([this] {
        check_process();
        update_clock_hold();
      });
    };
    return {on_messages, on_tick, std::bind_front(&PythonModel::is_cancelled, this)};
  }

  bool is_current(std::uint64_t life) const { return instance_ && life == life_; }

  bool is_cancelled(std::uint64_t serial) {
    const std::scoped_lock lock(mutex_);
    const auto found = cancellations_.find(serial);
    // A request that is not open has been failed for taking too long, or waits for its next iteration.
    if (found == cancellations_.end()) return !is_iterative();
    return found->second.stop_requested() || stop_deadline_;
  }

  Result<InferRequest> request_for_python(const ModelRequest& request) const {
    OIP_ASSIGN(InferRequest fetched, fetch_request(spec_, request, resources_.device));
    for (Tensor& input : fetched.inputs) {
      TensorTags().put_on(input);
      if (const TensorSpec* declared = find_named(spec_.inputs, input.name))
        input.shape = shape_for_model(spec_, *declared, input.shape);
    }
    return fetched;
  }

  Status send(std::uint64_t serial, const InferRequest& request, bool is_last) {
    OIP_ASSIGN(const RestPieces body, encode_rest_request_in_pieces(request, {.binary = true}));
    return instance_->requests().send(
        fmt::format(R"({{"op":"request","serial":{},"last":{}}})", serial, is_last), body.head.bytes,
        body.binary);
  }

  void open(ModelRequest request) {
    const std::uint64_t serial = request.serial;
    const std::scoped_lock lock(mutex_);
    cancellations_[serial] = request.cancellation;
    open_[serial] = {std::move(request), RealTime::now() + patience()};
    has_open_requests_ = true;
  }

  ModelRequest close(std::uint64_t serial) {
    ModelRequest request = std::move(open_.extract(serial).mapped().request);
    const std::scoped_lock lock(mutex_);
    cancellations_.erase(serial);
    has_open_requests_ = !open_.empty();
    return request;
  }

  // Simulated time stands still while the process works. While it waits for another model, that may need
  // time.
  void update_clock_hold() {
    if (open_.empty() || !calls_.empty()) {
      clock_hold_.reset();
    } else if (!clock_hold_) {
      clock_hold_ = resources_.thread->hold_clock();
    }
  }

  void take_messages(std::vector<PythonMessage>& messages) {
    for (PythonMessage& message : messages) {
      const std::string op = message.text("op");
      if (op == "response") {
        take_response(std::move(message));
        continue;
      }
      if (op == "released") take_releases(message);
      if (op == "abandoned")
        fail("it has dropped a request without its final response", message.number("serial"));
      if (op == "call") call_model(message);
      if (op == "cancel" && calls_.contains(message.number("question")))
        calls_[message.number("question")]->cancellation.request_stop();
    }
  }

  void take_response(PythonMessage message) {
    const std::uint64_t serial = message.number("serial");
    const auto found = open_.find(serial);
    if (found == open_.end()) {
      if (is_iterative()) early_responses_[serial].push_back(std::move(message));
      return;
    }
    OpenRequest& open = found->second;
    Result<ModelResponse> response = response_in(message);
    if (response.ok()) response->made_up = open.made_up;
    if (!message.flag("final")) {
      open.deadline = RealTime::now() + patience();
      open.request.respond(std::move(response), false);
      return;
    }
    if (response.ok() && !spec_.states().empty()) response = with_states(*std::move(response), open.request);
    close(serial).respond(std::move(response), true);
  }

  Result<ModelResponse> response_in(const PythonMessage& message) const {
    OIP_TRY(error_in(message));
    if (message.json.empty()) return ModelResponse();
    Result<InferResponse> decoded = decode_rest_response({message.json, message.binary});
    if (!decoded.ok())
      return internal_error("the model's response cannot be used: {}", decoded.status().message());
    ModelResponse response{.parameters = std::move(decoded->parameters)};
    for (Tensor& output : decoded->outputs) {
      if (find_named(response.outputs, output.name) != nullptr)
        return internal_error("the model produced output {} twice", cite(output.name));
      if (const TensorSpec* declared = find_named(spec_.outputs, output.name))
        output.shape = shape_for_client(spec_, *declared, output.shape);
      OIP_ASSIGN(response.outputs.emplace_back(), place(resources_.device, std::move(output), kCpu));
    }
    return response;
  }

  // Triton gives a Python model no way to change implicit state.
  Result<ModelResponse> with_states(ModelResponse response, const ModelRequest& request) const {
    OIP_ASSIGN(response.states, unchanged_states(spec_, request, resources_.device));
    return response;
  }

  void take_releases(const PythonMessage& message) {
    for (const JsonValue* released : items_in(message.head(), "requests")) {
      const std::uint64_t serial = number_in(*released, "serial");
      const auto found = open_.find(serial);
      if (found == open_.end()) continue;
      if (flag_in(*released, "rescheduled")) {
        close(serial).release(Release::kReschedule);
      } else {
        found->second.is_released = true;
        found->second.request.release(Release::kForGood);
      }
    }
  }

  void call_model(const PythonMessage& message) {
    const std::uint64_t question = message.number("question");
    Result<RestRequest> decoded = decode_rest_request({message.json, message.binary});
    if (!decoded.ok()) return instance_->reply(question, decoded.status(), true);
    const auto open = std::make_shared<OpenCall>(OpenCall{std::move(decoded->request)});
    calls_[question] = open;
    InferRequest& request = open->request;
    request.model = message.text("model");
    ModelCall call{request.model, message.text("version"), request.id, request.parameters};
    for (const Tensor& input : request.inputs)
      call.inputs.push_back({input.name, input.datatype, input.shape, {view_of(input.bytes)}});
    for (const RequestedOutput& output : request.outputs) call.outputs.push_back(output.name);
    call.takes_a_stream = message.flag("streams");
    call.cancellation = open->cancellation.get_token();
    // The other model may answer after this one has gone. Its thread then drops the task.
    call.respond = [this, open, thread = resources_.thread, life = life_, question](
                       Result<ModelResponse> response, bool final) {
      const auto kept = std::make_shared<Result<ModelResponse>>(std::move(response));
      thread->post([this, life, question, kept, final] {
        if (is_current(life)) take_reply(question, *kept, final);
        update_clock_hold();
      });
    };
    // If it is the other model that hangs, that one is to be stopped first, and this one told.
    for (auto& [serial, caller] : open_) {
      if (!std::exchange(caller.has_called, true)) caller.deadline += patience() / 8;
    }
    resources_.server->call(std::move(call));
  }

  void take_reply(std::uint64_t question, const Result<ModelResponse>& response, bool final) {
    // The process does not say for which of its requests it has called.
    if (response.ok() && response->made_up) {
      for (auto& [serial, open] : open_) open.made_up = true;
    }
    instance_->reply(question, on_the_host(response), final);
    if (final) calls_.erase(question);
  }

  Result<InferResponse> on_the_host(const Result<ModelResponse>& response) const {
    OIP_TRY(response.status());
    InferResponse fetched{.parameters = response->parameters};
    for (const PlacedTensor& output : response->outputs) {
      OIP_ASSIGN(fetched.outputs.emplace_back(), fetch(resources_.device, output.view()));
    }
    return fetched;
  }

  void fail(const std::string& breach, std::uint64_t serial) {
    if (!open_.contains(serial)) return;
    resources_.server->report({spec_.name, "backend.answered", breach, Breach::Harm::kFailedARequest});
    close(serial).respond(internal_error("model {} failed: {}", cite(spec_.name), breach), true);
  }

  // Fails the requests that a crash, a hang or the server's end has left without an answer.
  void check_process() {
    if (!instance_) return;
    if (instance_->has_ended())
      return end_after_breach("backend.no-crash", "its process " + instance_->kill());
    const RealTime::time_point now = RealTime::now();
    if (must_stop_by(now)) return end_process(unavailable("the server is stopping"));
    std::vector<std::uint64_t> overdue;
    bool is_in_execute = false;
    for (const auto& [serial, open] : open_) {
      if (now < open.deadline) continue;
      overdue.push_back(serial);
      is_in_execute = is_in_execute || !open.is_released;
    }
    if (overdue.empty()) return;
    const double seconds = std::chrono::duration<double>(patience()).count();
    std::string breach = fmt::format("it has sent no final response for {:g} s", seconds);
    if (is_in_execute) breach = fmt::format("execute has not returned for {:g} s", seconds);
    if (!calls_.empty()) breach += ", and waits for model " + cite(calls_.begin()->second->request.model);
    // A process that still answers other requests has only forgotten these.
    if (!is_in_execute && now - instance_->last_heard() < patience() / 2) {
      for (const std::uint64_t serial : overdue) fail(breach, serial);
      return;
    }
    instance_->show_stack();
    end_after_breach(is_in_execute ? "backend.no-hang" : "backend.answered", breach);
  }

  bool must_stop_by(RealTime::time_point now) {
    const std::scoped_lock lock(mutex_);
    return stop_deadline_ && now >= *stop_deadline_ && !open_.empty();
  }

  void end_after_breach(const std::string& rule, const std::string& breach) {
    resources_.server->report({spec_.name, rule, breach, Breach::Harm::kFailedARequest});
    end_process(internal_error("model {} failed: {}", cite(spec_.name), breach));
  }

  // The next batch starts another process.
  void end_process(const Status& error) {
    std::exchange(instance_, nullptr)->kill();
    for (const auto& [question, call] : std::exchange(calls_, {})) call->cancellation.request_stop();
    early_responses_.clear();
    while (!open_.empty()) close(open_.begin()->first).respond(error, true);
  }

  const ModelSpec spec_;
  const PythonSource source_;
  const ModelResources resources_;
  std::shared_ptr<PythonInstance> instance_;
  std::uint64_t life_ = 0;  // This counts the processes, so that a late message of an earlier one is known.
  std::map<std::uint64_t, OpenRequest> open_;
  std::map<std::uint64_t, std::shared_ptr<OpenCall>> calls_;
  // A thread of the model's has sent these while their request was waiting for its next iteration.
  std::map<std::uint64_t, std::vector<PythonMessage>> early_responses_;
  std::shared_ptr<void> clock_hold_;

  // Other threads use the rest.
  std::atomic<bool> has_open_requests_ = false;
  std::atomic<bool> is_used_ = false;
  std::atomic<bool> is_reset_ = false;
  std::mutex mutex_;
  std::map<std::uint64_t, std::stop_token> cancellations_;
  std::optional<RealTime::time_point> stop_deadline_;
};

}  // namespace

std::unique_ptr<Model> make_python_model(const ModelSpec& spec, PythonSource source,
                                         ModelResources resources) {
  return std::make_unique<PythonModel>(spec, std::move(source), std::move(resources));
}

}  // namespace oipcheck::backends
