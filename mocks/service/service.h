#pragma once

// The service is the engine as every wire form sees it, with the extensions, the journal and the behaviours
// around it. It must outlive its endpoint and every open request. It is thread-safe.

#include "mocks/engine/engine_slot.h"
#include "mocks/service/behaviour_chooser.h"
#include "mocks/service/journal.h"
#include "mocks/service/profile.h"
#include "mocks/service/regions.h"

namespace oipcheck::mocks {

class ModelManager;

struct ServiceOptions {
  Behaviours behaviours;
  std::uint64_t seed = 0;
  Profile profile = Profile::kClean;
  RegionAccess shared_memory;
  std::size_t journal_bytes = kDefaultJournalBytes;
  std::size_t max_request_bytes = kMaxMessageBytes;
  bool journal_credentials = false;  // Whether the journal shows them unmasked.
};

struct Service {
  // With no manager, the engine's models stay as they are.
  Service(const EngineSlot& slot, ServiceOptions options, ModelManager* model_manager = nullptr);

  ServerMetadata metadata() const;
  bool ready() const;
  // Forgets the journal, the open sequences, the stubs' states and the faults' counts.
  Status reset();

  const EngineSlot& engine;
  ModelManager* const manager;
  const Profile profile;
  const std::size_t max_request_bytes;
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
        cancellation_(std::move(cancellation)) {}

  Service& service() const { return *service_; }

  template <typename Hook>
  bool has(Hook Behaviour::* hook) const {
    return std::ranges::any_of(
        behaviours_, [hook](const Behaviour* behaviour) { return static_cast<bool>(behaviour->*hook); });
  }

  template <typename Hook, typename... Args>
  void apply(Hook Behaviour::* hook, Args&... args) const {
    for (const Behaviour* behaviour : behaviours_) {
      if (behaviour->*hook) (behaviour->*hook)(args...);
    }
  }

  // This works as Engine::infer() does, with the journal, the behaviours and shared memory around it.
  void infer(InferRequest request, Arrival arrival, InferCallback done, StreamCallback more = {}) const;

  WireError on_the_wire(const Status& error) const;
  transport::Delivery delivery() const;

 private:
  Result<Binding> prepare(InferRequest& request, Wire wire) const;

  Service* service_;
  Action action_;
  std::vector<const Behaviour*> behaviours_;
  std::stop_token cancellation_;
};

RestAnswer rest_error(int status, std::string_view message);

}  // namespace oipcheck::mocks
