// That the server answers the calls about its health and its metadata, with a version and without.
#include "conformance/probes/probes.h"

namespace oipcheck::conformance {
namespace {

const std::vector kRest{Wire::kRestJson};
const std::vector kGrpc{Wire::kGrpcTyped};

void require_yes(ProbeContext& probe, const transport::Reply& reply) {
  probe.require_success(reply, probe.rule());
  probe.require(probe.rule(), transport::says_yes(reply), reply, "expected true, got false");
}

// Another model may be what keeps the server from being ready.
void server_ready(ProbeContext& probe) {
  const transport::Reply reply = probe.ask({Action::kReady});
  const bool no_route = reply.code == Code::kNotFound || reply.code == Code::kUnimplemented;
  if (!transport::says_yes(reply) && (reply.succeeded() || (reply.refused() && !no_route)))
    probe.skip("the server says that it is not ready, which may be so");
  require_yes(probe, reply);
}

void model_ready(ProbeContext& probe) {
  Route route = probe.route(Action::kModelReady);
  const transport::Reply reply = probe.ask(route);
  const auto& versions = probe.model().metadata.versions;
  if (!versions.empty() && route.version.empty()) route.version = versions.back();
  // On REST, the path with a version will do.
  const transport::Reply versioned = reply.on_rest() && reply.refused() ? probe.ask(route) : reply;
  require_yes(probe, transport::says_yes(versioned) ? versioned : reply);
}

ProbeContext::Script not_ready(std::string (*name)(const ModelUnderTest&)) {
  return [name](ProbeContext& probe) {
    Route route = probe.route(Action::kModelReady);
    route.model = name(probe.model());
    const transport::Reply reply = probe.ask(route);
    probe.require(probe.rule(), reply.answered() && !reply.busy(), reply, describe(reply));
    probe.require(probe.rule(), !transport::says_yes(reply), reply,
                  fmt::format("model {} does not exist, but is said to be ready", cite(route.model)));
  };
}

void health_bodies(ProbeContext& probe) {
  for (const Action action : {Action::kLive, Action::kReady, Action::kModelReady})
    probe.ask(probe.route(action));
  probe.ask({Action::kModelReady, kAbsentModel});
}

void model_metadata(ProbeContext& probe) {
  probe.require_success(probe.ask(probe.route(Action::kModelMetadata)), "model.metadata");
}

void version_strings(ProbeContext& probe) {
  model_metadata(probe);
  if (probe.model().works(probe.wire())) probe.send(probe.plain());
}

// A server with no such route owes no error body, so the refusal is not checked.
void default_version_metadata(ProbeContext& probe) {
  const transport::Reply reply = probe.send_unchecked(
      transport::request_for({Action::kModelMetadata, probe.model().name}, probe.transport()));
  if (!reply.succeeded() && probe.route(Action::kModelMetadata).version.empty())
    probe.skip("metadata fails with a version as well");
  probe.require_success(reply, probe.rule());
}

void default_version_infer(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.version.clear();
  const transport::Reply reply = probe.send_unchecked(request);
  if (reply.refused() && !probe.model().version.empty() && probe.model().metadata.versions.size() > 1)
    probe.skip("another version may take other inputs");
  probe.require_success(reply, probe.rule());
}

void core_methods(ProbeContext& probe) {
  for (const Action action : kCoreActions) {
    const std::string_view method = grpc_method_of(action);
    // With no inputs, ModelInfer is refused for another reason, if it exists.
    Route route{action};
    if (action == Action::kInfer) route.model = kAbsentModel;
    if (action == Action::kModelReady || action == Action::kModelMetadata) route.model = probe.model().name;
    const transport::Reply reply = probe.send_unchecked(transport::request_for(route, Transport::kGrpc));
    if (!reply.answered()) probe.skip(fmt::format("{} gets no reply", method));
    probe.require(probe.rule(), reply.code != Code::kUnimplemented, reply,
                  fmt::format("{}: {}", method, describe(reply)));
  }
}

}  // namespace

void add_service_probes(Probes& probes) {
  const auto absent = [](const ModelUnderTest& /*subject*/) { return std::string(kAbsentModel); };
  const auto longer = [](const ModelUnderTest& tested) { return tested.name + kAbsentSuffix; };
  probes.insert(
      probes.end(),
      {
          {"health.live", "live", transport::kEachTransport,
           [](ProbeContext& probe) { require_yes(probe, probe.ask({Action::kLive})); }, false},
          {"health.ready", "ready", transport::kEachTransport, server_ready, false},
          {"health.model-ready", "ready", transport::kEachTransport, model_ready},
          {"health.not-ready", "absent-model", transport::kEachTransport, not_ready(absent), false},
          {"health.not-ready", "longer-name", transport::kEachTransport, not_ready(longer)},
          {"health.body-agrees", "each-route", kRest, health_bodies},
          {"server.metadata", "metadata", transport::kEachTransport,
           [](ProbeContext& probe) {
             probe.require_success(probe.ask({Action::kServerMetadata}), probe.rule());
           },
           false},
          {"model.metadata", "metadata", transport::kEachTransport, model_metadata},
          {"model.metadata-io", "metadata", transport::kEachTransport, model_metadata},
          {"model.tensor-metadata", "metadata", transport::kEachTransport, model_metadata},
          {"version.strings", "metadata-and-reply", kRest, version_strings},
          {"version.default-rest", "metadata", kRest, default_version_metadata},
          {"version.default-rest", "infer", kRest, default_version_infer},
          {"version.default-grpc", "metadata", kGrpc, default_version_metadata},
          {"version.default-grpc", "infer", {Wire::kGrpcTyped, Wire::kGrpcRaw}, default_version_infer},
          {"grpc.core-methods", "each-method", kGrpc, core_methods, false},
      });
}

}  // namespace oipcheck::conformance
