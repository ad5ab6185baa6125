#include "harness/targets/remote_target.h"

#include <future>
#include <list>

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"
#include "backends/tensor/text.h"
#include "fixtures/format/carriage.h"
#include "harness/targets/needs.h"
#include "harness/targets/send_exchange.h"

namespace oipcheck {
namespace {

// Several, so that a fault on one input is not taken for a missing extension.
constexpr int kMaxBinaryProbes = 8;

enum class BinarySupport : std::uint8_t { kAdvertised, kPresent, kAbsent, kUnknown };

bool must_succeed(const Exchange& exchange) {
  const ExpectedReply& expected = exchange.expect;
  return !expected.error && expected.any_of.empty() && expected.status.value_or(200) == 200;
}

bool proves_its_form(const Case& scenario) {
  return std::ranges::any_of(
      scenario.steps, [](const Step& step) { return std::ranges::any_of(step.exchanges, must_succeed); });
}

// The case's first request, if any server that has the model must take it both as JSON and as binary.
std::optional<InferRequest> probe_from(const Case& scenario) {
  if (mock_control_needed(scenario) || !extensions_needed(scenario).empty()) return std::nullopt;
  const Exchange& first = scenario.steps.front().exchanges.front();
  const auto* request = std::get_if<InferRequest>(&first.request);
  if (request == nullptr || !must_succeed(first) ||
      carriage_of(first, Wire::kRestJson).level != Carriage::Level::kExact)
    return std::nullopt;
  InferRequest probe = *request;
  if (probe.parameters.contains(kSequenceId)) probe.parameters[std::string(kSequenceEnd)] = true;
  return probe;
}

class RemoteSession final : public Session {
 public:
  RemoteSession(RemoteEndpoint& endpoint, Wire wire, const ModelMap& models)
      : endpoint_(endpoint), wire_(wire), renaming_(models) {}

  StepRecord run(const Step& step) override {
    if (step.streamed) return run_stream(step);
    const auto launch = step.exchanges.size() == 1 ? std::launch::deferred : std::launch::async;
    std::list<Request> renamed;
    std::vector<std::future<SharedReply>> pending;
    pending.reserve(step.exchanges.size());
    for (const Exchange& exchange : step.exchanges) {
      const auto send = [this, &exchange](const Request& request) {
        return endpoint_.send(request, {wire_, exchange.json_layout});
      };
      const Request& request = renaming_.changes(exchange.request)
                                   ? renamed.emplace_back(renaming_.apply(exchange.request))
                                   : exchange.request;
      pending.push_back(
          std::async(launch, send_exchange, send, wire_, std::cref(exchange), std::cref(request)));
    }
    StepRecord record;
    for (std::future<SharedReply>& answer : pending) {
      SharedReply sent = answer.get();
      if (!sent.registered && sent.reply.refused()) record.skip_reason = takes_no_region(sent.reply);
      record.replies.push_back(renaming_.undo(std::move(sent.reply)));
    }
    return record;
  }

 private:
  StepRecord run_stream(const Step& step) {
    std::vector<InferRequest> requests;
    requests.reserve(step.exchanges.size());
    for (const Exchange& exchange : step.exchanges)
      requests.push_back(std::get<InferRequest>(renaming_.apply(exchange.request)));
    StreamReply stream = endpoint_.stream(requests, wire_);
    for (std::vector<Reply>& replies : stream.by_request) {
      for (Reply& reply : replies) reply = renaming_.undo(std::move(reply));
    }
    return {.stream = std::move(stream)};
  }

  RemoteEndpoint& endpoint_;
  Wire wire_;
  Renaming renaming_;
};

class RemoteTarget final : public Target {
 public:
  RemoteTarget(Endpoints endpoints, ModelMap model_map, std::span<const Case> samples)
      : endpoints_(std::move(endpoints)), model_map_(std::move(model_map)), samples_(samples) {}

  bool offers(Wire wire) const override { return endpoints_.contains(transport_of(wire)); }
  bool is_third_party() const override { return true; }
  bool advertises_binary() const override { return binary_support_ == BinarySupport::kAdvertised; }

  Result<Opening> open(const Case& scenario, Wire wire) override {
    RemoteEndpoint& endpoint = endpoints_.at(transport_of(wire));
    OIP_TRY(endpoint.check_answering());
    OIP_TRY(endpoint.check_alive());
    if (const auto control = mock_control_needed(scenario))
      return Opening(Skip{"needs the mock's " + *control});
    OIP_ASSIGN(const auto missing, missing_model(scenario, endpoint));
    if (missing) return Opening(Skip{*missing});
    OIP_ASSIGN(const auto absent, missing_extension(scenario, endpoint));
    if (absent) return Opening(Skip{fmt::format("the server does not advertise {}", *absent)});
    if (wire == Wire::kRestBinary) {
      if (!binary_support_) {
        OIP_ASSIGN(binary_support_, probe_binary_support(endpoint));
        OIP_TRY(endpoint.check_alive());
      }
      if (binary_support_ == BinarySupport::kAbsent)
        return Opening(Skip{"the server takes JSON but not binary tensors"});
      // A server without the extension refuses everything, which would pass such a case.
      if (binary_support_ == BinarySupport::kUnknown && !proves_its_form(scenario)) {
        return Opening(Skip{"no valid request shows that the server takes binary tensors"});
      }
    }
    return Opening(std::make_unique<RemoteSession>(endpoint, wire, model_map_));
  }

 private:
  // Only declared and built-in models are asked about: any other name is the fixture's own claim.
  Result<std::optional<std::string>> missing_model(const Case& scenario, RemoteEndpoint& endpoint) const {
    for (const Step& step : scenario.steps) {
      for (const Exchange& exchange : step.exchanges) {
        if (find_named(scenario.models, exchange.model()) == nullptr) continue;
        const std::string theirs = Renaming(model_map_).model(exchange.request);
        OIP_ASSIGN(const auto why_not, endpoint.why_not_ready(theirs));
        if (why_not)
          return std::optional(
              fmt::format("model {} is not ready on the server ({})", cite(theirs), *why_not));
      }
    }
    return std::optional<std::string>();
  }

  Result<std::optional<std::string_view>> missing_extension(const Case& scenario, RemoteEndpoint& endpoint) {
    for (const std::string_view extension : extensions_needed(scenario)) {
      OIP_ASSIGN(const bool listed, advertises(extension, endpoint));
      if (!listed) return std::optional(extension);
    }
    return std::optional<std::string_view>();
  }

  Result<bool> advertises(std::string_view extension, RemoteEndpoint& endpoint) {
    if (!extensions_) {
      OIP_ASSIGN(const Reply reply, endpoint.ask({Action::kServerMetadata}));
      extensions_ = server_metadata_in(reply).extensions;
    }
    return std::ranges::count(*extensions_, extension) > 0;
  }

  // KServe speaks the extension without listing it, so a server that does not list it is tried.
  Result<BinarySupport> probe_binary_support(RemoteEndpoint& endpoint) {
    OIP_ASSIGN(const bool listed, advertises(kBinaryExtension, endpoint));
    if (listed) return BinarySupport::kAdvertised;
    BinarySupport support = BinarySupport::kUnknown;
    int tried = 0;
    for (const Case& sample : samples_) {
      const auto probe = probe_from(sample);
      if (!probe) continue;
      OIP_ASSIGN(const auto missing, missing_model(sample, endpoint));
      if (missing) continue;
      const auto send = [&](Wire wire) {
        return endpoint.send(Renaming(model_map_).apply(*probe), {wire}).outcome;
      };
      const Outcome binary = send(Wire::kRestBinary);
      if (binary == Outcome::kSuccess) return BinarySupport::kPresent;
      if (binary != Outcome::kRefusal) return BinarySupport::kUnknown;
      if (support == BinarySupport::kUnknown && send(Wire::kRestJson) == Outcome::kSuccess)
        support = BinarySupport::kAbsent;
      if (++tried == kMaxBinaryProbes) break;
    }
    return support;
  }

  Endpoints endpoints_;
  ModelMap model_map_;
  std::span<const Case> samples_;
  std::optional<std::vector<std::string>> extensions_;
  std::optional<BinarySupport> binary_support_;
};

}  // namespace

std::unique_ptr<Target> make_remote_target(Endpoints endpoints, ModelMap model_map,
                                           std::span<const Case> samples) {
  return std::make_unique<RemoteTarget>(std::move(endpoints), std::move(model_map), samples);
}

}  // namespace oipcheck
