#include "mocks/service/service.h"

#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/extensions.h"
#include "mocks/repository/model_manager.h"

namespace oipcheck::mocks {
namespace {

// The regions are free again before the client hears the final response.
InferCallback writing_to(const std::shared_ptr<Binding>& binding, bool final, InferCallback next) {
  if (binding->leases.empty() || !next) return next;
  return [binding, final, next = std::move(next)](Result<InferResponse> response) {
    if (response.ok()) {
      if (Status status = write_outputs(binding->outputs, *response); !status.ok())
        response = std::move(status);
    }
    if (final) binding->leases.clear();
    next(std::move(response));
  };
}

InferCallback marking(const std::shared_ptr<const JournalEntry>& entry, InferCallback next) {
  if (!entry || !next) return next;
  return [kept = std::weak_ptr(entry), next = std::move(next)](Result<InferResponse> response) {
    if (response.ok() && response->made_up) {
      if (const auto marked = kept.lock()) marked->made_up = true;
    }
    next(std::move(response));
  };
}

}  // namespace

Service::Service(const EngineSlot& slot, ServiceOptions options, ModelManager* model_manager)
    : engine(slot),
      manager(model_manager),
      profile(options.profile),
      max_request_bytes(options.max_request_bytes),
      behaviours(std::move(options.behaviours), options.seed),
      regions(options.shared_memory),
      journal(options.journal_bytes, options.journal_credentials) {}

bool Service::ready() const {
  if (profile == Profile::kTriton && manager != nullptr && manager->has_a_broken_model()) return false;
  return engine.ready();
}

ServerMetadata Service::metadata() const {
  const bool triton = profile == Profile::kTriton;
  ServerMetadata metadata{triton ? "triton" : "oipcheck", OIPCHECK_VERSION};
  for (const std::string_view extension :
       {kBinaryExtension, kClassificationExtension, kSequenceExtension, kScheduleExtension, kConfigExtension,
        kStatisticsExtension, kRepositoryExtension, kUnloadDependentsExtension})
    metadata.extensions.emplace_back(extension);
  // Triton takes string ids without saying so, and lists shared memory even when that is off.
  if (!triton) metadata.extensions.emplace_back(kStringSequenceExtension);
  if (triton || regions.allows(RegionKind::kSystem)) metadata.extensions.emplace_back(kSystemMemoryExtension);
  if (triton || regions.allows(RegionKind::kCuda)) metadata.extensions.emplace_back(kCudaMemoryExtension);
  return metadata;
}

Status Service::reset() {
  journal.clear();
  behaviours.restart();
  return engine.call([](Engine& running) {
    running.reset_models();
    return Status();
  });
}

void ServiceCall::infer(InferRequest request, Arrival arrival, InferCallback done,
                        StreamCallback more) const {
  const Wire wire = arrival.wire;
  const std::shared_ptr<const JournalEntry> entry = service_->journal.record(std::move(arrival), request);
  if (has(&Behaviour::refusal)) {
    done(unavailable("the mock was told to refuse this request"));
    return;
  }
  std::optional<InferRequest> arrived;
  if (has(&Behaviour::response) || has(&Behaviour::after_regions)) arrived = request;
  const auto through = [&](auto hook, InferCallback next) -> InferCallback {
    if (!has(hook)) return next;
    return [call = *this, hook, arrived, wire, next = std::move(next)](Result<InferResponse> response) {
      call.apply(hook, response, *arrived, wire);
      next(std::move(response));
    };
  };
  Result<Binding> bound = prepare(request, wire);
  if (!bound.ok()) {
    through(&Behaviour::response, std::move(done))(bound.status());
    return;
  }
  const auto binding = std::make_shared<Binding>(*std::move(bound));
  done = writing_to(binding, true, through(&Behaviour::after_regions, std::move(done)));
  done = marking(entry, through(&Behaviour::response, std::move(done)));
  service_->engine.infer(std::move(request), std::move(done),
                         writing_to(binding, false, marking(entry, std::move(more))), cancellation_);
}

Result<Binding> ServiceCall::prepare(InferRequest& request, Wire wire) const {
  for (const Behaviour* behaviour : behaviours_) {
    if (behaviour->request) OIP_TRY(behaviour->request(request, wire));
  }
  OIP_TRY(check_for_profile(service_->profile, request, wire));
  return service_->regions.bind(request, service_->max_request_bytes);
}

WireError ServiceCall::on_the_wire(const Status& error) const {
  WireError wire = wire_error(service_->profile, action_, error);
  for (const Behaviour* behaviour : behaviours_) {
    if (behaviour->refusal && is_inference(action_)) wire.status = *behaviour->refusal;
  }
  return wire;
}

transport::Delivery ServiceCall::delivery() const {
  transport::Delivery total;
  if (!is_inference(action_)) return total;
  for (const Behaviour* behaviour : behaviours_) {
    const transport::Delivery& own = behaviour->delivery;
    total = {total.delay + own.delay, total.spread + own.spread,
             std::max(total.transport_fault, own.transport_fault)};
  }
  return total;
}

RestAnswer rest_error(int status, std::string_view message) { return {status, {encode_rest_error(message)}}; }

}  // namespace oipcheck::mocks
