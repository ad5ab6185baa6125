// That what a server says of itself and its models is the same on both transports, and is true of each
// version.
#include "conformance/checks/check_reply.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {
namespace {

// Lists are compared as sets, since nothing fixes their order.
using Facts = std::vector<std::pair<std::string_view, std::string>>;

std::string as_a_set(std::vector<std::string> items) {
  std::ranges::sort(items);
  return join(items, ", ");
}

std::string as_a_set(const std::vector<TensorMetadata>& tensors) {
  std::vector<std::string> items;
  items.reserve(tensors.size());
  for (const TensorMetadata& tensor : tensors)
    items.push_back(
        fmt::format("{} {} {}", tensor.name, name_of(tensor.datatype), format_shape(tensor.shape)));
  return as_a_set(std::move(items));
}

Facts facts_in(const transport::Reply& reply) {
  if (reply.asked.route->action == Action::kServerMetadata) {
    const ServerMetadata server = transport::server_metadata_in(reply);
    return {{"name", server.name}, {"version", server.version}, {"extensions", as_a_set(server.extensions)}};
  }
  const ModelMetadata model = transport::model_metadata_in(reply);
  return {{"name", model.name},
          {"versions", as_a_set(model.versions)},
          {"platform", model.platform},
          {"inputs", as_a_set(model.inputs)},
          {"outputs", as_a_set(model.outputs)}};
}

ProbeContext::Script transports_agree(Action action) {
  return [action](ProbeContext& probe) {
    const Wire other_wire = probe.transport() == Transport::kRest ? Wire::kGrpcTyped : Wire::kRestJson;
    if (!probe.offers(other_wire)) probe.does_not_apply("it needs both transports");
    const Route route = probe.route(action);
    const transport::Reply own = probe.send_unchecked(transport::request_for(route, probe.transport()));
    const transport::Reply other =
        probe.send_unchecked_as(other_wire, transport::request_for(route, transport_of(other_wire)));
    if (!own.succeeded() || !other.succeeded()) probe.skip("the metadata fails on one transport");
    if (!check_reply(own).findings.empty() || !check_reply(other).findings.empty())
      probe.skip("the metadata breaks another rule");
    const Facts on_rest = facts_in(own.on_rest() ? own : other);
    const Facts on_grpc = facts_in(own.on_rest() ? other : own);
    for (std::size_t i = 0; i < on_rest.size(); ++i) {
      constexpr std::size_t kMaxBytesShown = 300;
      probe.require(probe.rule(), on_rest[i] == on_grpc[i], own,
                    fmt::format("{}: REST says '{}', and gRPC says '{}'", on_rest[i].first,
                                excerpt(on_rest[i].second, kMaxBytesShown),
                                excerpt(on_grpc[i].second, kMaxBytesShown)));
    }
  };
}

std::span<const std::string> last_versions(ProbeContext& probe) {
  constexpr std::size_t kMaxVersionsTried = 4;
  const std::span<const std::string> versions = probe.model().metadata.versions;
  if (versions.empty()) probe.does_not_apply("the metadata lists no versions");
  return versions.last(std::min(versions.size(), kMaxVersionsTried));
}

void each_version_metadata(ProbeContext& probe) {
  const std::span versions = last_versions(probe);
  if (!probe.ask(probe.route(Action::kModelMetadata)).succeeded())
    probe.skip("metadata fails without a version as well");
  for (const std::string& version : versions) {
    const Route route{Action::kModelMetadata, probe.model().name, version};
    probe.require_success(probe.send_unchecked(transport::request_for(route, probe.transport())),
                          probe.rule());
  }
}

void each_version_infers(ProbeContext& probe) {
  InferRequest request = probe.plain();
  request.id = "with-version";
  const std::span versions = last_versions(probe);
  for (const std::string& version : versions) {
    request.version = version;
    const transport::Reply first = probe.send_unchecked(request);
    // Another version may take other inputs, or be listed while it is not loaded.
    const Route readiness{Action::kModelReady, request.model, version};
    if (first.refused() && versions.size() > 1 &&
        (first.code != Code::kNotFound ||
         !transport::says_yes(probe.send_unchecked(transport::request_for(readiness, probe.transport())))))
      continue;
    probe.require_success(first, probe.rule());
    probe.accept({request});
  }
}

// A server may put the right number on a reply and run another version. That shows only where two ways to
// reach one version disagree.
void named_version_runs(ProbeContext& probe) {
  const std::span versions = last_versions(probe);
  if (versions.size() < 2) probe.does_not_apply("the model has one version");
  const InferRequest plain = probe.plain();
  const auto answer_of = [&](const std::string& version, Wire wire) -> Experiment {
    return [&probe, &plain, version, wire](unsigned /*run*/) {
      InferRequest request = plain;
      request.version = version;
      transport::Reply reply = probe.send_unchecked_as(wire, request);
      require_an_answer(probe, reply, probe.rule());
      Answer answer = answer_in("", std::move(reply));
      answer.is_inconclusive = !answer.is_usable();
      return Answers{std::move(answer)};
    };
  };
  const Answer by_default = answer_of(plain.version, probe.wire())(0).front();
  if (by_default.is_usable() && !by_default.reply->response->version.empty()) {
    const std::string& named = by_default.reply->response->version;
    const auto answer_if_named = [&](unsigned run) {
      Answers answers = answer_of(plain.version, probe.wire())(run);
      // A server may share the requests that name no version among several.
      if (answers.front().is_usable() && answers.front().reply->response->version != named) answers.clear();
      return answers;
    };
    expect_relation(
        probe, {.circumstance = fmt::format("the default says that it is version {}, which answers otherwise",
                                            cite(named)),
                .usual = answer_of(named, probe.wire()),
                .varied = answer_if_named});
  }
  const Wire other_wire = probe.transport() == Transport::kRest ? Wire::kGrpcRaw : Wire::kRestJson;
  if (!probe.model().works(other_wire)) return;
  for (const std::string& version : versions) {
    if (!answer_of(version, other_wire)(0).front().is_usable()) continue;
    expect_relation(probe, {.circumstance = fmt::format("version {} answers otherwise than as {}",
                                                        cite(version), name_of(other_wire)),
                            .usual = answer_of(version, other_wire),
                            .varied = answer_of(version, probe.wire())});
  }
}

// A version that answers is ready, and one that the server does not have is not.
void readiness_of_versions(ProbeContext& probe) {
  const std::span versions = last_versions(probe);
  const auto ask_readiness = [&](const std::string& version) {
    return probe.ask({Action::kModelReady, probe.model().name, version});
  };
  if (!transport::says_yes(ask_readiness(versions.back()))) probe.skip("a listed version is not ready");
  const transport::Reply absent = ask_readiness(kAbsentVersion);
  probe.require(probe.rule(), !transport::says_yes(absent), absent,
                fmt::format("version {} is not listed, but is said to be ready", kAbsentVersion));
}

// An output that is listed and cannot be had either way is the metadata's fault.
void listed_outputs_exist(ProbeContext& probe) {
  const transport::Reply reply = probe.accept({.request = probe.plain(), .if_refused = "infer.ok"});
  const ModelUnderTest& model = probe.model();
  for (const TensorMetadata& output : model.metadata.outputs) {
    probe.require(probe.rule(), find_named(model.served_metadata.outputs, output.name) != nullptr, reply,
                  fmt::format("output {} is in the metadata, but comes neither by default nor by name",
                              cite(output.name)));
  }
}

void metadata_succeeds(ProbeContext& probe) {
  probe.require_success(probe.ask(probe.route(Action::kModelMetadata)), "model.metadata");
}

}  // namespace

void add_metadata_probes(Probes& probes) {
  probes.insert(
      probes.end(),
      {
          {"metadata.agree", "server", transport::kEachTransport, transports_agree(Action::kServerMetadata),
           false},
          {"metadata.agree", "model", transport::kEachTransport, transports_agree(Action::kModelMetadata)},
          {"model.properties", "metadata", transport::kEachTransport, metadata_succeeds},
          {"version.explicit", "metadata", transport::kEachTransport, each_version_metadata},
          {"version.explicit", "infer", transport::kEveryForm, each_version_infers},
          {"version.explicit", "same-answer", kOneFormEach, named_version_runs},
          {"version.unknown", "ready", transport::kEachTransport, readiness_of_versions},
          {"infer.matches-metadata", "listed-outputs", kOneFormEach, listed_outputs_exist},
      });
}

}  // namespace oipcheck::conformance
