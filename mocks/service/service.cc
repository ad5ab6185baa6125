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

InferCallback noting(const std::shared_ptr<OutcomeSlot>& outcome,
                     const std::shared_ptr<backends::Caller>& caller, InferCallback next) {
  if (!next) return next;
  return [outcome, caller, next = std::move(next)](Result<InferResponse> response) {
    outcome->note_response(response.ok() && !response->outputs.empty(), response.ok() && response->made_up,
                           caller->stub_choice());
    next(std::move(response));
  };
}

// A cached response may be one that the stubs would no longer give.
void clear_caches(const EngineSlot& slot) {
  static_cast<void>(slot.call([](Engine& engine) {
    engine.clear_caches();
    return Status();
  }));
}

}  // namespace

Service::Service(const EngineSlot& slot, ServiceOptions options, ModelManager* model_manager)
    : engine(slot),
      manager(model_manager),
      profile(options.profile),
      max_request_bytes(options.max_request_bytes),
      control(std::move(options.control)),
      settings(std::move(options.trace)),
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
        kStatisticsExtension, kRepositoryExtension, kUnloadDependentsExtension, kTraceExtension,
        kLoggingExtension})
    metadata.extensions.emplace_back(extension);
  // Triton takes string ids without saying so, and lists shared memory even when that is off.
  if (!triton) metadata.extensions.emplace_back(kStringSequenceExtension);
  if (triton || regions.allows(RegionKind::kSystem)) metadata.extensions.emplace_back(kSystemMemoryExtension);
  if (triton || regions.allows(RegionKind::kCuda)) metadata.extensions.emplace_back(kCudaMemoryExtension);
  return metadata;
}

Status Service::reset() {
  const std::scoped_lock lock(changing_stubs);
  // This comes before anything that can wait, so that the calls of a client who has given up on it stay.
  journal.clear();
  added_stubs.clear();
  behaviours.restart();
  settings.restart();
  for (const RegionKind kind : {RegionKind::kSystem, RegionKind::kCuda}) {
    if (regions.allows(kind)) OIP_TRY(regions.remove(kind, ""));
  }
  if (manager != nullptr) OIP_TRY(manager->reset());
  return engine.call([](Engine& running) {
    running.reset_models();
    return Status();
  });
}

Result<std::string> Service::add_stub(std::string_view json, std::string_view binary) {
  if (manager == nullptr) return unavailable("this server's models are fixed");
  OIP_ASSIGN(backends::Stub stub, fixtures::read_sent_stub(json, binary));
  const std::scoped_lock lock(changing_stubs);
  OIP_TRY(manager->prepare_for(stub));
  Result<std::string> id = added_stubs.add(std::move(stub), std::string(json));
  clear_caches(engine);
  return id;
}

bool Service::remove_stub(std::optional<std::string_view> id) {
  const std::scoped_lock lock(changing_stubs);
  if (!id) added_stubs.clear();
  const bool was_there = !id || added_stubs.remove(*id);
  // It fails only while the server stops.
  if (manager != nullptr) static_cast<void>(manager->drop_models_without(added_stubs));
  clear_caches(engine);
  return was_there;
}

void ServiceCall::record_unreadable(Arrival arrival, const InferRequest& envelope,
                                    const Status& error) const {
  arrival.action = action_;
  service_->journal.record(std::move(arrival), envelope, outcome_, error.message());
}

void ServiceCall::infer(InferRequest request, Arrival arrival, InferCallback done,
                        StreamCallback more) const {
  const Wire wire = arrival.wire;
  const auto caller = std::make_shared<backends::Caller>(arrival.headers);
  arrival.action = action_;
  service_->journal.record(std::move(arrival), request, outcome_);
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
  done = noting(outcome_, caller, through(&Behaviour::response, std::move(done)));
  service_->engine.infer(std::move(request), std::move(done),
                         writing_to(binding, false, noting(outcome_, caller, std::move(more))), cancellation_,
                         caller);
}

Result<Binding> ServiceCall::prepare(InferRequest& request, Wire wire) const {
  for (const auto& behaviour : behaviours_) {
    if (behaviour->request) OIP_TRY(behaviour->request(request, wire));
  }
  OIP_TRY(check_for_profile(service_->profile, request, wire));
  return service_->regions.bind(request, service_->max_request_bytes);
}

WireError ServiceCall::on_the_wire(const Status& error) const {
  WireError wire = wire_error(service_->profile, action_, error);
  for (const auto& behaviour : behaviours_) {
    if (behaviour->refusal && is_inference(action_)) wire.status = *behaviour->refusal;
  }
  return wire;
}

transport::Delivery ServiceCall::delivery() const {
  transport::Delivery total;
  if (!is_inference(action_)) return total;
  for (const auto& behaviour : behaviours_) {
    const transport::Delivery& own = behaviour->delivery;
    total = {total.delay + own.delay, total.spread + own.spread,
             std::max(total.transport_fault, own.transport_fault)};
  }
  return total;
}

std::vector<ResponseFault> ServiceCall::response_faults() const {
  std::vector<ResponseFault> faults;
  for (const auto& behaviour : behaviours_) {
    if (behaviour->response_fault) faults.push_back(*behaviour->response_fault);
  }
  return faults;
}

RestAnswer rest_error(int status, std::string_view message) { return {status, {encode_rest_error(message)}}; }

}  // namespace oipcheck::mocks
