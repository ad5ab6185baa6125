#include "mocks/engine/engine.h"

#include "backends/models/builtin_backends.h"
#include "backends/tensor/text.h"
#include "mocks/engine/admission.h"
#include "mocks/engine/execution.h"
#include "mocks/engine/model_worker.h"

namespace oipcheck {
namespace {

std::vector<TensorMetadata> metadata_of(const ModelSpec& model, const std::vector<TensorSpec>& tensors) {
  std::vector<TensorMetadata> metadata;
  metadata.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors)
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
  for (ModelSpec& model : options.models) {
    const std::string name = model.name;
    auto worker = make_worker(std::move(model));
    if (start_status_.ok())
      start_status_ = worker.status().within(fmt::format("model {} does not load", cite(name)));
    if (worker.ok()) models_[name].push_back(*std::move(worker));
  }
}

Engine::~Engine() = default;

Result<std::unique_ptr<ModelWorker>> Engine::make_worker(ModelSpec spec) {
  std::unique_ptr<Model> model = load_model(spec, resources_);
  OIP_TRY(model->start(spec));
  return std::make_unique<ModelWorker>(std::move(spec), std::move(model), resources_, clock_, hooks_,
                                       limits_);
}

Status Engine::replace_model(const std::string& name, std::vector<ModelSpec> versions) {
  Versions workers;
  for (ModelSpec& version : versions) {
    OIP_ASSIGN(workers.emplace_back(), make_worker(std::move(version)));
  }
  {
    const std::unique_lock lock(mutex_);
    models_[name].swap(workers);
  }
  for (const auto& old : workers) old->retire();
  return {};
}

Result<ModelWorker*> Engine::find(std::string_view name, std::string_view version) const {
  const auto model = models_.find(name);
  if (model == models_.end() || model->second.empty()) {
    return not_found("unknown model {}{}", cite(name), model == models_.end() ? "" : ": it has been unloaded")
        .because(Cause::kUnknownModel);
  }
  if (version.empty()) return model->second.back().get();
  for (const auto& worker : model->second) {
    if (worker->spec().version == version) return worker.get();
  }
  return not_found("model {} has no version {}", cite(name), cite(version))
      .because(parse_number<std::int64_t>(version) ? Cause::kUnknownModel : Cause::kVersionIsNoNumber);
}

void Engine::for_each_worker(const std::function<void(ModelWorker&)>& action) const {
  const std::shared_lock lock(mutex_);
  for (const auto& [name, versions] : models_) {
    for (const auto& worker : versions) action(*worker);
  }
}

Result<ModelMetadata> Engine::model_metadata(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const ModelWorker* worker, find(name, version));
  const ModelSpec& model = worker->spec();
  ModelMetadata metadata{
      model.name, {}, model.platform, metadata_of(model, model.inputs), metadata_of(model, model.outputs)};
  for (const auto& other : models_.find(name)->second) {
    if (version.empty() || other.get() == worker) metadata.versions.push_back(other->spec().version);
  }
  return metadata;
}

Result<ModelSpec> Engine::model_spec(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const ModelWorker* worker, find(name, ""));
  return worker->spec();
}

Result<std::string> Engine::model_config(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const ModelWorker* worker, find(name, version));
  return worker->spec().config;
}

Result<bool> Engine::is_decoupled(std::string_view name, std::string_view version) const {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(const ModelWorker* worker, find(name, version));
  return worker->spec().decoupled;
}

Result<std::vector<VersionStatistics>> Engine::statistics(std::string_view name,
                                                          std::string_view version) const {
  if (!name.empty()) OIP_TRY(model_config(name, version).status());
  std::vector<VersionStatistics> found;
  for_each_worker([&](const ModelWorker& worker) {
    const ModelSpec& model = worker.spec();
    if (name.empty() || (model.name == name && (version.empty() || model.version == version)))
      found.push_back(worker.statistics());
  });
  return found;
}

void Engine::infer(InferRequest request, InferCallback done, StreamCallback more) {
  if (const Status status = enqueue(std::move(request), done, std::move(more)); !status.ok()) done(status);
}

// Takes `done` only on success.
Status Engine::enqueue(InferRequest request, InferCallback& done, StreamCallback more) {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(ModelWorker* const worker, find(request.model, request.version));
  if (worker->spec().decoupled && !more)
    return unimplemented("model {} is decoupled, so it answers only on ModelStreamInfer",
                         cite(request.model));
  OIP_ASSIGN(Job job, admit(worker->spec(), std::move(request)));
  job.more = std::move(more);
  job.done.swap(done);
  Status status = worker->enqueue(job);
  if (!status.ok()) job.done.swap(done);
  return status;
}

void Engine::reset_models() { for_each_worker(&ModelWorker::reset_model); }

void Engine::hold() { for_each_worker(&ModelWorker::hold); }

void Engine::release() { for_each_worker(&ModelWorker::release); }

Result<std::optional<std::vector<Tensor>>> Engine::sequence_state(std::string_view model,
                                                                  const Parameter& sequence_id) {
  const std::shared_lock lock(mutex_);
  OIP_ASSIGN(ModelWorker* const worker, find(model, ""));
  std::optional<std::vector<Tensor>> tensors;
  const auto state = worker->state_of(sequence_id);
  if (!state) return tensors;
  tensors.emplace();
  if (const SequenceState::Snapshot kept = state->get()) {
    for (const PlacedTensor& tensor : *kept) {
      OIP_ASSIGN(tensors->emplace_back(), fetch(resources_.device, tensor.view()));
    }
  }
  return tensors;
}

}  // namespace oipcheck
