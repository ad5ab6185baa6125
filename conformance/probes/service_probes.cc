// Health, metadata and versions.
#include "conformance/probes/probes.h"

namespace oipcheck {
namespace {

const std::vector kRest{Wire::kRestJson};
const std::vector kGrpc{Wire::kGrpcTyped};

void require_yes(Trial& trial, const Reply& reply) {
  trial.require_success(reply, trial.rule());
  trial.require(trial.rule(), says_yes(reply), reply, "expected true, got false");
}

// Another model may be what keeps the server from being ready.
void server_ready(Trial& trial) {
  const Reply reply = trial.ask({Action::kReady});
  const bool no_route = reply.code == Code::kNotFound || reply.code == Code::kUnimplemented;
  if (!says_yes(reply) && (reply.succeeded() || (reply.refused() && !no_route)))
    trial.skip("the server says that it is not ready, which may be so");
  require_yes(trial, reply);
}

void model_ready(Trial& trial) {
  Route route = trial.route(Action::kModelReady);
  const Reply reply = trial.ask(route);
  const auto& versions = trial.subject().metadata.versions;
  if (!versions.empty() && route.version.empty()) route.version = versions.back();
  // On REST, the path with a version will do.
  const Reply versioned = reply.on_rest() && reply.refused() ? trial.ask(route) : reply;
  require_yes(trial, says_yes(versioned) ? versioned : reply);
}

Trial::Script not_ready(std::string (*name)(const Subject&)) {
  return [name](Trial& trial) {
    Route route = trial.route(Action::kModelReady);
    route.model = name(trial.subject());
    const Reply reply = trial.ask(route);
    trial.require(trial.rule(), reply.answered() && !reply.busy(), reply, describe(reply));
    trial.require(trial.rule(), !says_yes(reply), reply,
                  fmt::format("model {} does not exist, but is said to be ready", cite(route.model)));
  };
}

void health_bodies(Trial& trial) {
  for (const Action action : {Action::kLive, Action::kReady, Action::kModelReady})
    trial.ask(trial.route(action));
  trial.ask({Action::kModelReady, kAbsentModel});
}

void model_metadata(Trial& trial) {
  trial.require_success(trial.ask(trial.route(Action::kModelMetadata)), "model.metadata");
}

void version_strings(Trial& trial) {
  model_metadata(trial);
  if (trial.subject().works(trial.wire())) trial.send(trial.plain());
}

// A server with no such route owes no error body, so the refusal is not checked.
void default_version_metadata(Trial& trial) {
  const Reply reply =
      trial.send_unchecked(request_for({Action::kModelMetadata, trial.subject().name}, trial.transport()));
  if (!reply.succeeded() && trial.route(Action::kModelMetadata).version.empty())
    trial.skip("metadata fails with a version as well");
  trial.require_success(reply, trial.rule());
}

void default_version_infer(Trial& trial) {
  InferRequest request = trial.plain();
  request.version.clear();
  const Reply reply = trial.send_unchecked(request);
  if (reply.refused() && !trial.subject().version.empty() && trial.subject().metadata.versions.size() > 1)
    trial.skip("another version may take other inputs");
  trial.require_success(reply, trial.rule());
}

const std::vector<std::string>& listed_versions(Trial& trial) {
  if (trial.subject().metadata.versions.empty()) trial.does_not_apply("the metadata lists no versions");
  return trial.subject().metadata.versions;
}

void explicit_version_metadata(Trial& trial) {
  constexpr std::size_t kMaxVersionsTried = 4;
  const std::span versions = listed_versions(trial);
  if (!trial.ask(trial.route(Action::kModelMetadata)).succeeded())
    trial.skip("metadata fails without a version as well");
  for (const std::string& version : versions.last(std::min(versions.size(), kMaxVersionsTried))) {
    const Route route{Action::kModelMetadata, trial.subject().name, version};
    trial.require_success(trial.send_unchecked(request_for(route, trial.transport())), trial.rule());
  }
}

void explicit_version_infer(Trial& trial) {
  InferRequest request = trial.plain();
  request.version = listed_versions(trial).back();
  request.id = "with-version";
  const Reply first = trial.send_unchecked(request);
  if (first.refused() && listed_versions(trial).size() > 1)
    trial.skip("another version may take other inputs");
  trial.require_success(first, trial.rule());
  trial.accept({request});
}

void core_methods(Trial& trial) {
  for (const Action action : kCoreActions) {
    const std::string_view method = grpc_method_of(action);
    // With no inputs, ModelInfer is refused for another reason, if it exists.
    const Reply reply = trial.send_unchecked(request_for(
        action == Action::kInfer ? Route{action, kAbsentModel} : Route{action, trial.subject().name},
        Transport::kGrpc));
    if (!reply.answered()) trial.skip(fmt::format("{} gets no reply", method));
    trial.require(trial.rule(), reply.code != Code::kUnimplemented, reply,
                  fmt::format("{}: {}", method, describe(reply)));
  }
}

}  // namespace

void add_service_probes(Probes& probes) {
  const auto absent = [](const Subject& /*subject*/) { return std::string(kAbsentModel); };
  const auto longer = [](const Subject& subject) { return subject.name + kAbsentSuffix; };
  probes.insert(
      probes.end(),
      {
          {"health.live", "live", kEachTransport,
           [](Trial& trial) { require_yes(trial, trial.ask({Action::kLive})); }, false},
          {"health.ready", "ready", kEachTransport, server_ready, false},
          {"health.model-ready", "ready", kEachTransport, model_ready},
          {"health.not-ready", "absent-model", kEachTransport, not_ready(absent), false},
          {"health.not-ready", "longer-name", kEachTransport, not_ready(longer)},
          {"health.body-agrees", "each-route", kRest, health_bodies},
          {"server.metadata", "metadata", kEachTransport,
           [](Trial& trial) { trial.require_success(trial.ask({Action::kServerMetadata}), trial.rule()); },
           false},
          {"model.metadata", "metadata", kEachTransport, model_metadata},
          {"model.metadata-io", "metadata", kEachTransport, model_metadata},
          {"model.tensor-metadata", "metadata", kEachTransport, model_metadata},
          {"version.strings", "metadata-and-reply", kRest, version_strings},
          {"version.default-rest", "metadata", kRest, default_version_metadata},
          {"version.default-rest", "infer", kRest, default_version_infer},
          {"version.default-grpc", "metadata", kGrpc, default_version_metadata},
          {"version.default-grpc", "infer", {Wire::kGrpcTyped, Wire::kGrpcRaw}, default_version_infer},
          {"version.explicit", "metadata", kEachTransport, explicit_version_metadata},
          {"version.explicit", "infer", kEveryForm, explicit_version_infer},
          {"grpc.core-methods", "each-method", kGrpc, core_methods, false},
      });
}

}  // namespace oipcheck
