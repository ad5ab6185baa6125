#include "harness/targets/remote_target.h"

#include <atomic>
#include <mutex>

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"

#include "fixtures/format/carriage.h"
#include "harness/targets/needs.h"

namespace oipcheck {
namespace {

// Several, so that a fault on one input is not taken for a missing extension.
constexpr int kMaxBinaryProbes = 8;

enum class BinarySupport : std::uint8_t { kUnknown, kAdvertised, kPresent, kAbsent };

// A server that lacks the form or the model fails such a request, which needs no question beforehand.
bool must_succeed(const Exchange& exchange) { return !exchange.expect.allows_failure(); }

bool has_exchange(const Case& scenario, const std::function<bool(const Exchange&)>& test) {
  return std::ranges::any_of(scenario.steps,
                             [&](const Step& step) { return std::ranges::any_of(step.exchanges, test); });
}

// The first request of the case that any server which has the model must take. It is a whole sequence, if it
// is in one.
std::optional<InferRequest> probe_from(const Case& scenario) {
  if (mock_control_needed(scenario) || !extensions_needed(scenario).empty()) return std::nullopt;
  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request == nullptr || !must_succeed(exchange) || carriage_of(exchange, Wire::kRestBinary).too_large)
        continue;
      InferRequest probe = *request;
      if (!probe.parameters.contains(kSequenceId)) return probe;
      probe.parameters[std::string(kSequenceStart)] = true;
      probe.parameters[std::string(kSequenceEnd)] = true;
      return probe;
    }
  }
  return std::nullopt;
}

// As model_needed_by(), under the server's name.
std::optional<ModelVersion> model_needed_there(const Request& request, const ModelMap& model_map) {
  std::optional<ModelVersion> wanted = model_needed_by(request);
  if (wanted && model_map.contains(model_of(request))) wanted->model = mapped_model(model_map, request);
  return wanted;
}

class RemoteSession final : public Session {
 public:
  RemoteSession(RemoteServer& server, const ModelMap& model_map)
      : server_(server), model_map_(model_map), renaming_(server, model_map) {}

  Endpoint& endpoint() override { return renaming_; }

  std::optional<std::string> why_absent(const Request& request, const Reply& refusal) override {
    const std::optional<ModelVersion> wanted = model_needed_there(request, model_map_);
    if (!wanted) return std::nullopt;
    return server_.transport_for(refusal.on_rest() ? Wire::kRestJson : Wire::kGrpcTyped)
        .why_absent(*wanted, refusal);
  }

 private:
  RemoteServer& server_;
  const ModelMap& model_map_;
  Renaming renaming_;
};

class RemoteTarget final : public Target {
 public:
  RemoteTarget(std::unique_ptr<RemoteServer> server, RemoteTerms terms, const std::vector<Case>& samples)
      : server_(std::move(server)), terms_(std::move(terms)), samples_(samples) {}

  bool offers(Wire wire) const override { return server_->offers(wire); }
  bool is_third_party() const override { return true; }
  bool advertises_binary() const override { return binary_support_ == BinarySupport::kAdvertised; }

  Result<Opening> open(const Case& scenario, Wire wire) override {
    const std::scoped_lock lock(opening_);
    RemoteEndpoint& endpoint = server_->transport_for(wire);
    OIP_TRY(endpoint.check_answering());
    OIP_TRY(endpoint.check_alive());
    if (const auto control = mock_control_needed(scenario))
      return Opening(Skip{"needs the mock's " + *control});
    if (const auto flag = permission_missing(scenario, terms_.may))
      return Opening(Skip{fmt::format("a raw step would change the server, which needs {}", *flag),
                          Skip::Cause::kNoVerdict});

    OIP_ASSIGN(const Absences absences, missing_models(scenario, endpoint));
    if (!absences.empty() && (terms_.skips_missing_models || scenario.built_in))
      return Opening(Skip{absences.begin()->second});
    OIP_ASSIGN(const std::optional<Skip> lack, what_the_server_lacks(scenario, wire, endpoint));
    for (const auto& [model, why] : absences) {
      // The server's word on readiness may be wrong, so a request that can tell is left to do that.
      if (lack || !must_serve(scenario, model)) return Opening(Unfit{why});
    }
    if (lack) return Opening(*lack);
    return Opening(std::make_unique<RemoteSession>(*server_, terms_.model_map));
  }

  Result<std::unique_ptr<Session>> open_for_questions(std::vector<ModelSpec> /*models*/) override {
    OIP_TRY(server_->check_alive());
    return {std::make_unique<RemoteSession>(*server_, terms_.model_map)};
  }

 private:
  using Absences = std::map<ModelVersion, std::string>;

  Result<Absences> missing_models(const Case& scenario, RemoteEndpoint& endpoint) const {
    Absences absences;
    for (const ModelVersion& wanted : models_needed(scenario, terms_.model_map)) {
      const auto absence = endpoint.why_absent(wanted);
      // A case that declares no model must also work behind a gateway that lets only inference through.
      if (!absence.ok() && !scenario.models.empty()) return absence.status();
      if (absence.ok() && *absence) absences[wanted] = **absence;
    }
    return absences;
  }

  bool must_serve(const Case& scenario, const ModelVersion& model) const {
    return has_exchange(scenario, [&](const Exchange& exchange) {
      return must_succeed(exchange) && model_needed_there(exchange.request, terms_.model_map) == model;
    });
  }

  Result<std::optional<Skip>> what_the_server_lacks(const Case& scenario, Wire wire,
                                                    RemoteEndpoint& endpoint) {
    const auto lacks = [](std::string reason) {
      return std::optional(Skip{std::move(reason), Skip::Cause::kServerLacks});
    };
    for (const std::string_view extension : extensions_needed(scenario)) {
      OIP_ASSIGN(const bool listed, advertises(extension, endpoint));
      if (!listed) return lacks(fmt::format("the server does not advertise {}", extension));
    }
    if (!traits_of(wire).is_extension) return std::optional<Skip>();
    if (binary_support_ == BinarySupport::kUnknown) {
      OIP_TRY(probe_binary_support(endpoint));
      OIP_TRY(endpoint.check_alive());
    }
    if (binary_support_ == BinarySupport::kAbsent)
      return lacks("the server takes JSON but not binary tensors");
    // A server without the extension refuses everything, which would pass such a case.
    if (binary_support_ == BinarySupport::kUnknown && !has_exchange(scenario, must_succeed))
      return std::optional(Skip{"no valid request shows that the server takes binary tensors"});
    return std::optional<Skip>();
  }

  Result<bool> advertises(std::string_view extension, RemoteEndpoint& endpoint) {
    if (!extensions_) {
      OIP_ASSIGN(const Reply reply, endpoint.ask({Action::kServerMetadata}));
      // Cases must not be skipped for the rest of the run because of one busy moment.
      if (reply.busy()) return extension != kBinaryExtension;
      extensions_ = server_metadata_in(reply).extensions;
    }
    return std::ranges::count(*extensions_, extension) > 0;
  }

  // KServe speaks the extension without listing it, so a server that does not list it is tried.
  Status probe_binary_support(RemoteEndpoint& endpoint) {
    OIP_ASSIGN(const bool listed, advertises(kBinaryExtension, endpoint));
    if (listed) binary_support_ = BinarySupport::kAdvertised;
    while (!listed && next_sample_ < samples_.size() && binary_probes_ < kMaxBinaryProbes) {
      OIP_ASSIGN(const std::shared_ptr<const Case> whole, whole_of(samples_[next_sample_++]));
      const Case& sample = *whole;
      const auto probe = probe_from(sample);
      if (!probe) continue;
      OIP_ASSIGN(const Absences absences, missing_models(sample, endpoint));
      if (!absences.empty()) continue;

      ++binary_probes_;
      const auto send = [&](Wire wire) { return Renaming(endpoint, terms_.model_map).send(*probe, {wire}); };
      const Reply binary = send(Wire::kRestBinary);
      if (binary.busy()) continue;
      if (!binary.refused()) {
        binary_support_ = binary.succeeded() ? BinarySupport::kPresent : BinarySupport::kUnknown;
        binary_probes_ = kMaxBinaryProbes;
      } else if (binary_support_ == BinarySupport::kUnknown) {
        // If JSON must carry the case and fails as well, the fault is not the form's.
        const bool json_can_tell = carriage_of(sample, Wire::kRestJson).level == Carriage::Level::kExact;
        if (!json_can_tell || send(Wire::kRestJson).succeeded()) binary_support_ = BinarySupport::kAbsent;
      }
    }
    return {};
  }

  std::unique_ptr<RemoteServer> server_;
  RemoteTerms terms_;
  const std::vector<Case>& samples_;
  std::optional<std::vector<std::string>> extensions_;
  std::mutex opening_;
  std::atomic<BinarySupport> binary_support_ = BinarySupport::kUnknown;
  std::size_t next_sample_ = 0;
  int binary_probes_ = 0;
};

}  // namespace

std::unique_ptr<Target> make_remote_target(std::unique_ptr<RemoteServer> server, RemoteTerms terms,
                                           const std::vector<Case>& samples) {
  return std::make_unique<RemoteTarget>(std::move(server), std::move(terms), samples);
}

std::set<ModelVersion> models_needed(const Case& scenario, const ModelMap& model_map) {
  std::set<ModelVersion> needed;

  for (const Step& step : scenario.steps) {
    for (const Exchange& exchange : step.exchanges) {
      // From here on, the case itself decides which models there are.
      if (change_made_by(exchange.request) == ServerChange::kModels) return needed;
      const std::optional<ModelVersion> wanted = model_needed_there(exchange.request, model_map);
      if (!wanted) continue;
      // A request that may fail may name an absent version on purpose.
      const bool declared =
          wanted->version.empty() && find_named(scenario.models, exchange.model()) != nullptr;
      if (declared || must_succeed(exchange)) needed.insert(*wanted);
    }
  }
  return needed;
}

}  // namespace oipcheck
