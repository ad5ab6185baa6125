#pragma once

// The service is the engine as every wire form sees it, with the extensions, the journal and the behaviours
// around it. It must outlive its endpoint and every open request. It is thread-safe.

#include "backends/models/added_stubs.h"
#include "mocks/engine/engine_slot.h"
#include "mocks/service/behaviour_chooser.h"
#include "mocks/service/journal.h"
#include "mocks/service/profile.h"
#include "mocks/service/regions.h"
#include "mocks/service/settings.h"

namespace oipcheck::mocks {

class ModelManager;

// Who may use the routes that add stubs and faults.
struct ControlAccess {
  bool is_on = false;
  bool beyond_loopback = false;
  std::vector<std::string> host_names;  // The mock may be reached under these names too.
};

struct ServiceOptions {
  Behaviours behaviours;
  std::uint64_t seed = 0;
  Profile profile = Profile::kClean;
  RegionAccess shared_memory;
  std::size_t journal_bytes = kDefaultJournalBytes;
  std::size_t max_request_bytes = kMaxMessageBytes;
  bool journal_credentials = false;  // Whether the journal shows them unmasked.
  ControlAccess control;
  TraceSettings trace;
};

struct Service {
  // With no manager, the engine's models stay as they are.
  Service(const EngineSlot& slot, ServiceOptions options, ModelManager* model_manager = nullptr);

  ServerMetadata metadata() const;
  bool ready() const;
  // Makes all as it was at the start.
  Status reset();
  // Returns the stub's id.
  Result<std::string> add_stub(std::string_view json, std::string_view binary = {});
  // With no id, it removes all that were added. Returns whether there was any such stub.
  bool remove_stub(std::optional<std::string_view> id);

  const EngineSlot& engine;
  ModelManager* const manager;
  const Profile profile;
  const std::size_t max_request_bytes;
  const ControlAccess control;
  backends::AddedStubs added_stubs;
  std::mutex changing_stubs;  // A stub and the model that it brings come and go together.
  Settings settings;
  BehaviourChooser behaviours;
  Regions regions;
  Journal journal;
};

// This is one call to the service, with the behaviours that show in it.
class ServiceCall {
 public:
  // `cancellation` asks for a stop once the client no longer wants an answer.
  ServiceCall(Service& service, Action action, std::stop_token cancellation = {})
      : service_(&service),
        action_(action),
        behaviours_(service.behaviours.choose(action)),
        cancellation_(std::move(cancellation)),
        outcome_(std::make_shared<OutcomeSlot>(cancellation_)) {}

  Service& service() const { return *service_; }

  template <typename Hook>
  bool has(Hook Behaviour::* hook) const {
    return std::ranges::any_of(behaviours_,
                               [hook](const auto& behaviour) { return static_cast<bool>(*behaviour.*hook); });
  }

  template <typename Hook, typename... Args>
  void apply(Hook Behaviour::* hook, Args&... args) const {
    for (const auto& behaviour : behaviours_) {
      if (*behaviour.*hook) (*behaviour.*hook)(args...);
    }
  }

  // This works as Engine::infer() does, with the journal, the behaviours and shared memory around it.
  void infer(InferRequest request, Arrival arrival, InferCallback done, StreamCallback more = {}) const;

  // Puts an inference into the journal that infer() will not see, since it cannot be decoded.
  void record_unreadable(Arrival arrival, const InferRequest& envelope, const Status& error) const;
  // The route is to end it, before the client hears the end.
  OutcomeSlot& outcome() const { return *outcome_; }

  WireError on_the_wire(const Status& error) const;
  transport::Delivery delivery() const;
  std::vector<ResponseFault> response_faults() const;

 private:
  Result<Binding> prepare(InferRequest& request, Wire wire) const;

  Service* service_;
  Action action_;
  ChosenBehaviours behaviours_;
  std::stop_token cancellation_;
  std::shared_ptr<OutcomeSlot> outcome_;
};

RestAnswer rest_error(int status, std::string_view message);

}  // namespace oipcheck::mocks
