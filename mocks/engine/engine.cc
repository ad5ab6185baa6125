#include "mocks/engine/engine.h"

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "mocks/engine/admission.h"
#include "mocks/engine/inner_call.h"
#include "mocks/engine/metrics_text.h"
#include "mocks/engine/scheduler.h"

namespace oipcheck::mocks {
namespace {

std::vector<TensorMetadata> metadata_of(const backends::ModelSpec& model,
                                        const std::vector<backends::TensorSpec>& tensors) {
  std::vector<TensorMetadata> metadata;
  metadata.reserve(tensors.size());
  for (const backends::TensorSpec& tensor : tensors)
    metadata.push_back({tensor.name, tensor.datatype, model.full_shape(tensor.dims)});
  return metadata;
}

}  // namespace

Engine::Engine(EngineOptions options)
    : clock_(options.clock),
      hooks_(std::move(options.hooks)),
      limits_(options.limits),
      find_called_model_(std::move(options.find_called_model)),
      change_model_(std::move(options.change_model)),
      pool_(options.device, options.pinned_pool_bytes),
      resources_{options.device, options.input_device, options.output_device,
                 pool_,          hooks_.on_output,     hooks_.on_inner_tensor,
                 this,           options.added_stubs} {
  for (backends::ModelSpec& model : options.models) {
    const std::string name = model.name;
    auto scheduler = make_scheduler(std::move(model));
    if (start_status_.ok())
      start_status_ = scheduler.status().within(fmt::format("model {} does not load", cite(name)));
    if (scheduler.ok()) models_[name].push_back(*std::move(scheduler));
  }
}

// All stop before any goes, since a running batch may be waiting for another model.
Engine::~Engine() {
  std::unique_lock lock(changes_mutex_);
  is_stopping_ = true;
  lock.unlock();
  hold_.reset();
  for_each_scheduler(&Scheduler::stop);
  changes_.clear();
  // One of those changes may have loaded another model.
  for_each_scheduler(&Scheduler::stop);
  for_each_scheduler(&Scheduler::wait_until_idle);
  // A model may still ask about the others as it ends.
  std::unique_lock models_lock(mutex_);
  const auto ending = std::exchange(models_, {});
  models_lock.unlock();
}

Result<std::shared_ptr<Scheduler>> Engine::make_scheduler(backends::ModelSpec spec) {
  std::vector<std::shared_ptr<InstanceLoop>> loops;
  std::vector<backends::ModelResources> resources(spec.instances.size(), resources_);
  const auto shared_by_instances = std::make_shared<std::weak_ptr<void>>();
  for (std::size_t i = 0; i < resources.size(); ++i) {
    resources[i].shared_by_instances = shared_by_instances;
    resources[i].thread = loops.emplace_back(std::make_shared<InstanceLoop>(clock_, spec.name));
    resources[i].instance = i;
  }
  std::vector<std::unique_ptr<backends::Model>> models = backends::load_instances(spec, resources);
  std::vector<std::unique_ptr<ModelInstance>> instances;
  for (std::size_t i = 0; i < models.size(); ++i) {
    instances.push_back(std::make_unique<ModelInstance>(std::move(models[i]), resources[i], loops[i]));
    OIP_TRY(instances.back()->model().start(spec));
  }
  return std::make_shared<Scheduler>(std::move(spec), std::move(instances), clock_, hooks_, limits_);
}

Result<Engine::Versions> Engine::make_schedulers(std::vector<backends::ModelSpec> versions) {
  Versions schedulers;
  for (backends::ModelSpec& version : versions) {
    OIP_ASSIGN(schedulers.emplace_back(), make_scheduler(std::move(version)));
  }
  return schedulers;
}

Status Engine::replace_model(const std::string& name, std::vector<backends::ModelSpec> versions) {
  OIP_ASSIGN(Versions schedulers, make_schedulers(std::move(versions)));
  {
    const std::unique_lock lock(mutex_);
    models_[name].swap(schedulers);
  }
  for (const auto& old : schedulers) old->retire();
  return {};
}

void Engine::skip_delays_of(const std::string& name) {
  for_each_scheduler([&](Scheduler& scheduler) {
    if (scheduler.spec().name == name) scheduler.skip_model_delays();
  });
}

Result<Scheduler*> Engine::find(std::string_view name, std::string_view version) const {
  const auto model = models_.find(name);
  if (model == models_.end() || model->second.empty()) {
    return not_found("unknown model {}{}", cite(name), model == models_.end() ? "" : ": it has been unloaded")
        .because(Cause::kUnknownModel);
  }
  if (version.empty()) return model->second.back().get();
  for (const auto& scheduler : model->second) {
    if (scheduler->spec().version == version) return scheduler.get();
  }
  return not_found("model {} has no version {}", cite(name), cite(version))
      .because(parse_number<std::int64_t>(version) ? Cause::kUnknownModel : Cause::kVersionIsNoNumber);
}

void Engine::for_each_scheduler(const std::function<void(Scheduler&)>& action) const {
  std::shared_lock lock(mutex_);
  Versions all;
  for (const auto& [name, versions] : models_) all.insert(all.end(), versions.begin(), versions.end());
  lock.unlock();
  for (const auto& scheduler : all) action(*scheduler);
}

Result<ModelMetadata> Engine::model_metadata(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const Scheduler* scheduler, find(name, version));
  const backends::ModelSpec& model = scheduler->spec();
  ModelMetadata metadata{
      model.name, {}, model.platform, metadata_of(model, model.inputs), metadata_of(model, model.outputs)};
  for (const auto& other : models_.find(name)->second) {
    if (version.empty() || other.get() == scheduler) metadata.versions.push_back(other->spec().version);
  }
  return metadata;
}

Result<backends::ModelSpec> Engine::model_spec(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const Scheduler* scheduler, find(name, ""));
  return scheduler->spec();
}

Result<std::string> Engine::model_config(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const Scheduler* scheduler, find(name, version));
  return scheduler->spec().config;
}

Result<bool> Engine::is_decoupled(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const Scheduler* scheduler, find(name, version));
  return scheduler->spec().decoupled;
}

Result<std::vector<VersionStatistics>> Engine::statistics(std::string_view name,
                                                          std::string_view version) const {
  if (!name.empty()) OIP_TRY(model_config(name, version).status());
  std::vector<VersionStatistics> found;
  for_each_scheduler([&](const Scheduler& scheduler) {
    const backends::ModelSpec& model = scheduler.spec();
    if (name.empty() || (model.name == name && (version.empty() || model.version == version)))
      found.push_back(scheduler.statistics());
  });
  return found;
}

Result<std::string> Engine::metrics_text() const {
  OIP_ASSIGN(const std::vector<VersionStatistics> models, statistics("", ""));
  return mocks::metrics_text(models) + metrics_.text();
}

void Engine::infer(InferRequest request, InferCallback done, StreamCallback more,
                   std::stop_token cancellation, std::shared_ptr<backends::Caller> client) {
  if (refuses_clients_) return done(unavailable("the server is stopping"));
  submit(std::move(request), {.done = std::move(done),
                              .more = std::move(more),
                              .cancellation = std::move(cancellation),
                              .client = std::move(client),
                              .is_from_a_client = true});
}

void Engine::call(backends::ModelCall call) {
  const auto model = find_spec(call.model, call.version);
  if (!model.ok()) return call.respond(model.status(), true);
  if ((*model)->decoupled && !call.takes_a_stream) {
    return call.respond(
        internal_error("model {} is decoupled, so a call needs decoupled=True", cite(call.model)), true);
  }
  Result<InnerCall> inner = make_inner_call(call, **model, resources_.device);
  if (!inner.ok()) return call.respond(inner.status(), true);
  if (hooks_.on_inner_call) hooks_.on_inner_call(**model, call, inner->caller);
  submit(std::move(inner->request), std::move(inner->caller));
}

void Engine::submit(InferRequest request, Job caller) {
  // A simulated clock must not jump between the hook that sees the job arrive and its place in the queue.
  const auto arriving = clock_.begin_activity();
  Result<std::optional<InferResponse>> at_once = enqueue(std::move(request), caller);
  if (!at_once.ok()) {
    caller.done(at_once.status());
  } else if (*at_once) {
    caller.done(**std::move(at_once));
  }
}

// Takes the job only if it has queued it. Otherwise the result is the answer.
Result<std::optional<InferResponse>> Engine::enqueue(InferRequest request, Job& job) {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(Scheduler* const scheduler, find(request.model, request.version));
  if (scheduler->spec().decoupled && !job.more)
    return unimplemented("model {} is decoupled, so it answers only on ModelStreamInfer",
                         cite(request.model));
  OIP_ASSIGN(Job admitted, admit(scheduler->spec(), std::move(request), job.inner));
  admitted.done = std::move(job.done);
  admitted.more = std::move(job.more);
  admitted.cancellation = std::move(job.cancellation);
  admitted.client = std::move(job.client);
  admitted.is_from_a_client = job.is_from_a_client;
  job = std::move(admitted);
  if (job.is_from_a_client && hooks_.on_arrival) hooks_.on_arrival(job);
  std::optional<InferResponse> cached = scheduler->answer_from_cache(job);
  if (!cached) OIP_TRY(scheduler->enqueue(job));
  return cached;
}

Result<std::shared_ptr<const backends::ModelSpec>> Engine::find_spec(const std::string& model,
                                                                     const std::string& version) {
  std::shared_lock lock(mutex_);
  if (find_called_model_ && !models_.contains(model) && !is_stopping_) {
    lock.unlock();
    Result<std::vector<backends::ModelSpec>> versions = find_called_model_(model);
    Result<Versions> schedulers = versions.ok() ? make_schedulers(*std::move(versions)) : versions.status();
    // The caller may hide the error that it gets.
    if (!schedulers.ok())
      report({model, "backend.lifecycle", schedulers.status().message(),
              backends::Breach::Harm::kFailedARequest});
    OIP_TRY(schedulers.status().within(fmt::format("model {} does not load", cite(model))));
    if (!schedulers->empty()) {
      const std::unique_lock adding(mutex_);
      models_.try_emplace(model, *std::move(schedulers));
    }
    lock.lock();
  }
  OIP_ASSIGN(const Scheduler* scheduler, find(model, version));
  return scheduler->shared_spec();
}

// A change waits for other models, so it gets a thread of its own.
void Engine::change(backends::ModelChange change, std::function<void(Status)> done) {
  const std::scoped_lock lock(changes_mutex_);
  if (is_stopping_ || !change_model_) return done(unavailable("the server's models cannot be changed now"));
  changes_.remove_if(
      [](const auto& ended) { return ended.wait_for(Instant(0)) == std::future_status::ready; });
  changes_.push_back(std::async(
      std::launch::async,
      [this, change = std::move(change), done = std::move(done)] { done(change_model_(change)); }));
}

void Engine::report(backends::Breach breach) {
  constexpr std::size_t kMaxBreaches = 1000;
  const std::scoped_lock lock(breaches_mutex_);
  const bool is_new = breaches_.size() < kMaxBreaches && breaches_.insert(breach).second;
  if ((is_new || hooks_.repeats_breaches) && hooks_.on_breach) hooks_.on_breach(breach);
}

void Engine::reset_models() { for_each_scheduler(&Scheduler::reset_model); }

void Engine::clear_caches() { for_each_scheduler(&Scheduler::clear_cache); }

// A simulated clock must not jump to one model's deadline while another model has yet to start.
void Engine::hold() {
  hold_ = clock_.begin_activity();
  for_each_scheduler(&Scheduler::hold);
}

// The models that others call are ready before any caller starts.
void Engine::release() {
  for (const bool ensembles : {false, true}) {
    for_each_scheduler([ensembles](Scheduler& scheduler) {
      if (scheduler.spec().runs_steps() == ensembles) scheduler.release();
    });
  }
  hold_.reset();
  for_each_scheduler(&Scheduler::wait_until_idle);
}

void Engine::drain() {
  refuses_clients_ = true;
  for_each_scheduler(&Scheduler::hurry);
}

bool Engine::is_idle() const {
  bool idle = true;
  for_each_scheduler([&](const Scheduler& scheduler) { idle = idle && scheduler.is_idle(); });
  return idle;
}

Result<std::optional<std::vector<Tensor>>> Engine::sequence_state(std::string_view model,
                                                                  const Parameter& sequence_id) {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(Scheduler* const scheduler, find(model, ""));
  std::optional<std::vector<Tensor>> tensors;
  const auto state = scheduler->state_of(sequence_id);
  if (!state) return tensors;
  tensors.emplace();
  if (const SequenceState::Snapshot kept = state->get()) {
    for (const backends::PlacedTensor& tensor : *kept) {
      OIP_ASSIGN(tensors->emplace_back(), backends::fetch(resources_.device, tensor.view()));
    }
  }
  return tensors;
}

}  // namespace oipcheck::mocks
