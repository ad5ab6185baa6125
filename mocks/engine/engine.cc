#include "mocks/engine/engine.h"

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "mocks/engine/admission.h"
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
      pool_(options.device, options.pinned_pool_bytes),
      resources_{options.device, options.input_device, options.output_device, pool_, hooks_.on_output} {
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
  for_each_scheduler(&Scheduler::stop);
  for_each_scheduler(&Scheduler::wait_until_idle);
}

Result<std::unique_ptr<Scheduler>> Engine::make_scheduler(backends::ModelSpec spec) {
  // Every model has one instance, whatever its instance_group says.
  std::vector<std::unique_ptr<backends::Model>> models;
  models.push_back(backends::load_model(spec, resources_));
  OIP_TRY(models.front()->start(spec));
  return std::make_unique<Scheduler>(std::move(spec), std::move(models), resources_, clock_, hooks_, limits_);
}

Status Engine::replace_model(const std::string& name, std::vector<backends::ModelSpec> versions) {
  Versions schedulers;
  for (backends::ModelSpec& version : versions) {
    OIP_ASSIGN(schedulers.emplace_back(), make_scheduler(std::move(version)));
  }
  {
    const std::unique_lock lock(mutex_);
    models_[name].swap(schedulers);
  }
  for (const auto& old : schedulers) old->retire();
  return {};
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
  const std::shared_lock lock(mutex_);
  for (const auto& [name, versions] : models_) {
    for (const auto& scheduler : versions) action(*scheduler);
  }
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

void Engine::infer(InferRequest request, InferCallback done, StreamCallback more,
                   std::stop_token cancellation) {
  const Status status = enqueue(std::move(request), done, std::move(more), std::move(cancellation));
  if (!status.ok()) done(status);
}

// Takes `done` only on success.
Status Engine::enqueue(InferRequest request, InferCallback& done, StreamCallback more,
                       std::stop_token cancellation) {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(Scheduler* const scheduler, find(request.model, request.version));
  if (scheduler->spec().decoupled && !more)
    return unimplemented("model {} is decoupled, so it answers only on ModelStreamInfer",
                         cite(request.model));
  OIP_ASSIGN(Job job, admit(scheduler->spec(), std::move(request)));
  job.more = std::move(more);
  job.cancellation = std::move(cancellation);
  job.done.swap(done);
  Status status = scheduler->enqueue(job);
  if (!status.ok()) job.done.swap(done);
  return status;
}

void Engine::reset_models() { for_each_scheduler(&Scheduler::reset_model); }

void Engine::hold() { for_each_scheduler(&Scheduler::hold); }

void Engine::release() {
  // A simulated clock must not jump to one model's deadline while another model has yet to start.
  auto releasing = clock_.begin_activity();
  for_each_scheduler(&Scheduler::release);
  releasing.reset();
  for_each_scheduler(&Scheduler::wait_until_idle);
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
