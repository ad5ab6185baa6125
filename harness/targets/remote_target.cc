#include "harness/targets/remote_target.h"

#include <atomic>
#include <mutex>

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"

#include "fixtures/format/wire_support.h"
#include "harness/targets/needs.h"

namespace oipcheck::harness {
namespace {

// Several, so that a fault on one input is not taken for a missing extension.
constexpr int kMaxBinaryProbes = 8;

enum class BinarySupport : std::uint8_t { kUnknown, kAdvertised, kPresent, kAbsent };

// A server that lacks the form or the model fails such a request, which needs no question beforehand.
bool must_succeed(const fixtures::Exchange& exchange) {
  return !exchange.expect.allows_failure() && !exchange.cancel_after;
}

bool has_exchange(const fixtures::Case& scenario,
                  const std::function<bool(const fixtures::Exchange&)>& test) {
  return std::ranges::any_of(
      scenario.steps, [&](const fixtures::Step& step) { return std::ranges::any_of(step.exchanges, test); });
}

// The first request of the case that any server which has the model must take. It is a whole sequence, if it
// is in one.
std::optional<InferRequest> probe_from(const fixtures::Case& scenario) {
  if (mock_control_needed(scenario) || !extensions_needed(scenario).empty()) return std::nullopt;
  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      const auto* request = std::get_if<InferRequest>(&exchange.request);
      if (request == nullptr || !must_succeed(exchange) ||
          fixtures::wire_support_for(exchange, Wire::kRestBinary).too_large)
        continue;
      InferRequest probe = fixtures::first_request_of(exchange);
      if (!probe.parameters.contains(kSequenceId)) return probe;
      probe.parameters[std::string(kSequenceStart)] = true;
      probe.parameters[std::string(kSequenceEnd)] = true;
      return probe;
    }
  }
  return std::nullopt;
}

// As model_needed_by(), under the server's name.
std::optional<conformance::ModelVersion> model_needed_there(const Request& request,
                                                            const transport::ModelMap& model_map) {
  std::optional<conformance::ModelVersion> wanted = conformance::model_needed_by(request);
  if (wanted && model_map.contains(model_of(request)))
    wanted->model = transport::mapped_model(model_map, request);
  return wanted;
}

class RemoteSession final : public Session {
 public:
  RemoteSession(RemoteServer& server, const transport::ModelMap& model_map)
      : server_(server), model_map_(model_map), renaming_(server, model_map) {}

  transport::Endpoint& endpoint() override { return renaming_; }

  std::optional<std::string> why_absent(const Request& request, const transport::Reply& refusal) override {
    const std::optional<conformance::ModelVersion> wanted = model_needed_there(request, model_map_);
    if (!wanted) return std::nullopt;
    return server_.transport_for(refusal.on_rest() ? Wire::kRestJson : Wire::kGrpcTyped)
        .why_absent(*wanted, refusal);
  }

 private:
  RemoteServer& server_;
  const transport::ModelMap& model_map_;
  transport::Renaming renaming_;
};

class RemoteTarget final : public Target {
 public:
  RemoteTarget(std::unique_ptr<RemoteServer> server, RemoteTerms terms,
               const std::vector<fixtures::Case>& samples)
      : server_(std::move(server)), terms_(std::move(terms)), samples_(samples) {}

  bool offers(Wire wire) const override { return server_->offers(wire); }
  bool is_third_party() const override { return true; }
  bool advertises_binary() const override { return binary_support_ == BinarySupport::kAdvertised; }

  Result<OpenResult> open(const fixtures::Case& scenario, Wire wire) override {
    const std::scoped_lock lock(opening_);
    RemoteEndpoint& endpoint = server_->transport_for(wire);
    OIP_TRY(endpoint.check_answering());
    OIP_TRY(endpoint.check_alive());
    if (const auto control = mock_control_needed(scenario))
      return OpenResult(conformance::Skip{"needs the mock's " + *control});
    if (const auto flag = permission_missing(scenario, terms_.permissions))
      return OpenResult(
          conformance::Skip{fmt::format("a raw step would change the server, which needs {}", *flag),
                            conformance::Skip::Cause::kNoVerdict});

    OIP_ASSIGN(const Absences absences, missing_models(scenario, endpoint));
    if (!absences.empty() && (terms_.skips_missing_models || scenario.built_in))
      return OpenResult(conformance::Skip{absences.begin()->second});
    OIP_ASSIGN(const std::optional<conformance::Skip> lack, what_the_server_lacks(scenario, wire, endpoint));
    for (const auto& [model, why] : absences) {
      // The server's word on readiness may be wrong, so a request that can tell is left to do that.
      if (lack || !must_serve(scenario, model)) return OpenResult(SetupFailure{why});
    }
    if (lack) return OpenResult(*lack);
    return OpenResult(std::make_unique<RemoteSession>(*server_, terms_.model_map));
  }

  Result<std::unique_ptr<Session>> open_for_questions(std::vector<backends::ModelSpec> /*models*/) override {
    OIP_TRY(server_->check_alive());
    return {std::make_unique<RemoteSession>(*server_, terms_.model_map)};
  }

 private:
  using Absences = std::map<conformance::ModelVersion, std::string>;

  Result<Absences> missing_models(const fixtures::Case& scenario, RemoteEndpoint& endpoint) const {
    Absences absences;
    for (const conformance::ModelVersion& wanted : models_needed(scenario, terms_.model_map)) {
      const auto absence = endpoint.why_absent(wanted);
      // A case that declares no model must also work behind a gateway that lets only inference through.
      if (!absence.ok() && !scenario.models.empty()) return absence.status();
      if (absence.ok() && *absence) absences[wanted] = **absence;
    }
    return absences;
  }

  bool must_serve(const fixtures::Case& scenario, const conformance::ModelVersion& model) const {
    return has_exchange(scenario, [&](const fixtures::Exchange& exchange) {
      return must_succeed(exchange) && model_needed_there(exchange.request, terms_.model_map) == model;
    });
  }

  Result<std::optional<conformance::Skip>> what_the_server_lacks(const fixtures::Case& scenario, Wire wire,
                                                                 RemoteEndpoint& endpoint) {
    const auto lacks = [](std::string reason) {
      return std::optional(conformance::Skip{std::move(reason), conformance::Skip::Cause::kServerLacks});
    };
    for (const std::string_view extension : extensions_needed(scenario)) {
      OIP_ASSIGN(const bool listed, advertises(extension, endpoint));
      if (!listed) return lacks(fmt::format("the server does not advertise {}", extension));
    }
    if (!traits_of(wire).is_extension) return std::optional<conformance::Skip>();
    if (binary_support_ == BinarySupport::kUnknown) {
      OIP_TRY(probe_binary_support(endpoint));
      OIP_TRY(endpoint.check_alive());
    }
    if (binary_support_ == BinarySupport::kAbsent)
      return lacks("the server takes JSON but not binary tensors");
    // A server without the extension refuses everything, which would pass such a case.
    if (binary_support_ == BinarySupport::kUnknown && !has_exchange(scenario, must_succeed))
      return std::optional(conformance::Skip{"no valid request shows that the server takes binary tensors"});
    return std::optional<conformance::Skip>();
  }

  Result<bool> advertises(std::string_view extension, RemoteEndpoint& endpoint) {
    if (!extensions_) {
      OIP_ASSIGN(const transport::Reply reply, endpoint.ask({Action::kServerMetadata}));
      // Cases must not be skipped for the rest of the run because of one busy moment.
      if (reply.busy()) return extension != kBinaryExtension;
      extensions_ = transport::server_metadata_in(reply).extensions;
    }
    return std::ranges::count(*extensions_, extension) > 0;
  }

  // KServe speaks the extension without listing it, so a server that does not list it is tried.
  Status probe_binary_support(RemoteEndpoint& endpoint) {
    OIP_ASSIGN(const bool listed, advertises(kBinaryExtension, endpoint));
    if (listed) binary_support_ = BinarySupport::kAdvertised;
    while (!listed && next_sample_ < samples_.size() && binary_probes_ < kMaxBinaryProbes) {
      OIP_ASSIGN(const std::shared_ptr<const fixtures::Case> whole,
                 fixtures::whole_of(samples_[next_sample_++]));
      const fixtures::Case& sample = *whole;
      const auto probe = probe_from(sample);
      if (!probe) continue;
      OIP_ASSIGN(const Absences absences, missing_models(sample, endpoint));
      if (!absences.empty()) continue;

      ++binary_probes_;
      const auto send = [&](Wire wire) {
        return transport::Renaming(endpoint, terms_.model_map).send(*probe, {wire});
      };
      const transport::Reply binary = send(Wire::kRestBinary);
      if (binary.busy()) continue;
      if (!binary.refused()) {
        binary_support_ = binary.succeeded() ? BinarySupport::kPresent : BinarySupport::kUnknown;
        binary_probes_ = kMaxBinaryProbes;
      } else if (binary_support_ == BinarySupport::kUnknown) {
        // If JSON must carry the case and fails as well, the fault is not the form's.
        const bool json_can_tell =
            fixtures::wire_support_for(sample, Wire::kRestJson).level == fixtures::WireSupport::Level::kExact;
        if (!json_can_tell || send(Wire::kRestJson).succeeded()) binary_support_ = BinarySupport::kAbsent;
      }
    }
    return {};
  }

  std::unique_ptr<RemoteServer> server_;
  RemoteTerms terms_;
  const std::vector<fixtures::Case>& samples_;
  std::optional<std::vector<std::string>> extensions_;
  std::mutex opening_;
  std::atomic<BinarySupport> binary_support_ = BinarySupport::kUnknown;
  std::size_t next_sample_ = 0;
  int binary_probes_ = 0;
};

}  // namespace

std::unique_ptr<Target> make_remote_target(std::unique_ptr<RemoteServer> server, RemoteTerms terms,
                                           const std::vector<fixtures::Case>& samples) {
  return std::make_unique<RemoteTarget>(std::move(server), std::move(terms), samples);
}

std::set<conformance::ModelVersion> models_needed(const fixtures::Case& scenario,
                                                  const transport::ModelMap& model_map) {
  std::set<conformance::ModelVersion> needed;

  for (const fixtures::Step& step : scenario.steps) {
    for (const fixtures::Exchange& exchange : step.exchanges) {
      // From here on, the case itself decides which models there are.
      if (change_made_by(exchange.request) == ServerChange::kModels) return needed;
      const std::optional<conformance::ModelVersion> wanted = model_needed_there(exchange.request, model_map);
      if (!wanted) continue;
      // A request that may fail may name an absent version on purpose.
      const bool declared =
          wanted->version.empty() && find_named(scenario.models, exchange.model()) != nullptr;
      if (declared || must_succeed(exchange)) needed.insert(*wanted);
    }
  }
  return needed;
}

}  // namespace oipcheck::harness
