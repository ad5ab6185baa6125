#include "mocks/engine/engine.h"

#include "backends/codecs/rest_codec.h"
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
    : device_(options.device),
      hooks_(std::move(options.hooks)),
      pool_(options.device, options.pinned_pool_bytes) {
  const ModelResources resources{options.device, options.input_device, options.output_device, pool_,
                                 hooks_.on_output};
  for (ModelSpec& model : options.models) {
    workers_.push_back(std::make_unique<ModelWorker>(std::move(model), resources, options.clock, hooks_));
  }
}

Engine::~Engine() = default;

ServerMetadata Engine::server_metadata() {
  return {"oipcheck", OIPCHECK_VERSION, {std::string(kBinaryExtension)}};
}

Result<ModelWorker*> Engine::find(std::string_view name, std::string_view version) const {
  for (const auto& worker : workers_) {
    if (worker->spec().name != name) continue;
    if (version.empty() || version == kModelVersion) return worker.get();
    return not_found("model {} has no version {}", cite(name), cite(version));
  }
  return not_found("unknown model {}", cite(name));
}

Result<ModelMetadata> Engine::model_metadata(std::string_view name, std::string_view version) const {
  OIP_ASSIGN(const ModelWorker* worker, find(name, version));
  const ModelSpec& model = worker->spec();
  return ModelMetadata{model.name,
                       {std::string(kModelVersion)},
                       model.platform,
                       metadata_of(model, model.inputs),
                       metadata_of(model, model.outputs)};
}

void Engine::infer(InferRequest request, InferCallback done) {
  if (const Status status = enqueue(std::move(request), done); !status.ok()) done(status);
}

// Takes `done` only on success.
Status Engine::enqueue(InferRequest request, InferCallback& done) {
  OIP_ASSIGN(ModelWorker* const worker, find(request.model, request.version));
  OIP_ASSIGN(Job job, admit(worker->spec(), std::move(request)));
  job.done.swap(done);
  Status status = worker->enqueue(job);
  if (!status.ok()) job.done.swap(done);
  return status;
}

void Engine::hold() {
  for (const auto& worker : workers_) worker->hold();
}

void Engine::release() {
  for (const auto& worker : workers_) worker->release();
}

Result<std::optional<std::vector<Tensor>>> Engine::sequence_state(std::string_view model,
                                                                  const Parameter& sequence_id) {
  OIP_ASSIGN(ModelWorker* const worker, find(model, ""));
  std::optional<std::vector<Tensor>> tensors;
  const auto state = worker->state_of(sequence_id);
  if (!state) return tensors;
  tensors.emplace();
  if (const SequenceState::Snapshot kept = state->get()) {
    for (const PlacedTensor& tensor : *kept) {
      OIP_ASSIGN(tensors->emplace_back(), fetch(device_, tensor.view()));
    }
  }
  return tensors;
}

}  // namespace oipcheck
