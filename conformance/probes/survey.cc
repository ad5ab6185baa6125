#include "conformance/probes/survey.h"

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/conversation/serving.h"
#include "conformance/probes/form_survey.h"
#include "oip_extensions.pb.h"
#include "transport/endpoint/collect.h"

namespace oipcheck::conformance {
namespace {

// One form of each transport that the endpoint offers.
std::vector<Wire> transports_of(const transport::Endpoint& endpoint) {
  std::vector<Wire> wires;
  for (const Wire wire : transport::kEveryForm) {
    if (endpoint.offers(wire) && (wires.empty() || transport_of(wires.back()) != transport_of(wire)))
      wires.push_back(wire);
  }
  return wires;
}

// As a server refuses a call that lacks something.
bool blames_the_client(const transport::Reply& reply) {
  return reply.refused() && (reply.code == Code::kInvalidArgument || reply.code == Code::kNotFound);
}

// gRPC first, since the versions that it lists may be needed for REST.
void survey_metadata(transport::Endpoint& endpoint, ModelUnderTest& tested) {
  std::vector<Wire> wires = transports_of(endpoint);
  std::ranges::reverse(wires);
  tested.may_need_a_version = tested.version.empty();
  for (const Wire wire : wires) {
    transport::Reply reply = transport::ask(endpoint, {Action::kModelMetadata, tested.name, tested.version},
                                            {.wire = wire, .patience = transport::Patience::kLong});
    if (!blames_the_client(reply)) tested.may_need_a_version = false;
    if (reply.refused() && tested.version.empty()) {
      reply = transport::ask(endpoint, {Action::kModelMetadata, tested.name, likely_version(tested)},
                             {.wire = wire});
      if (reply.succeeded()) tested.version_needed[transport_of(wire)] = likely_version(tested);
    }
    if (!reply.succeeded()) continue;
    tested.may_need_a_version = false;
    ModelMetadata metadata = transport::model_metadata_in(reply);
    for (std::vector<TensorMetadata>* tensors : {&metadata.inputs, &metadata.outputs}) {
      if (tensors->size() > kMaxTensorsCompared) tensors->clear();
    }
    if (!metadata.inputs.empty() || tested.metadata.inputs.empty()) tested.metadata = std::move(metadata);
  }
}

std::optional<inference::ModelConfig> ask_config(transport::Endpoint& endpoint,
                                                 const ModelUnderTest& tested) {
  const Wire wire = transports_of(endpoint).back();
  const Route route = tested.route(Action::kModelConfig, transport_of(wire));
  const transport::Reply reply =
      endpoint.send(named_request(route.action, route.model, route.version, transport_of(wire)), {wire});
  if (!reply.succeeded()) return std::nullopt;
  const auto message = extension_reply<inference::ModelConfigResponse>(route.action, reply);
  if (!message.ok()) return std::nullopt;
  return message->config();
}

void survey_config(transport::Endpoint& endpoint, ModelUnderTest& tested) {
  if (!tested.advertises(kConfigExtension)) return;
  const std::optional<inference::ModelConfig> shown = ask_config(endpoint, tested);
  if (!shown) return;
  const inference::ModelConfig& config = *shown;
  tested.config = {config.max_batch_size() > 0, config.model_transaction_policy().decoupled(),
                   config.response_cache().enable(), config.has_sequence_batching()};
  tested.config->max_rows = config.max_batch_size();
  // An ensemble, and a Python model that calls others, may pass their inputs on to a GPU.
  const bool on_gpu = std::ranges::any_of(config.instance_group(), [](const auto& group) {
    return group.kind() != inference::ModelInstanceGroup::KIND_CPU;
  });
  if (on_gpu || (!config.has_ensemble_scheduling() && config.backend() != "python"))
    tested.config->runs_on_gpu = on_gpu;
  const auto& sequencing = config.sequence_batching();
  if (const std::uint64_t idle = sequencing.max_sequence_idle_microseconds(); idle > 0) {
    constexpr std::uint64_t kADay = 86'400'000'000;
    tested.config->sequence_idle_time = std::chrono::microseconds(std::min(idle, kADay));
  }
  tested.config->sequence_slots = std::max(
      1, sequencing.has_oldest() ? sequencing.oldest().max_candidate_sequences() : config.max_batch_size());
  for (const auto& input : sequencing.control_input()) {
    for (const auto& control : input.control()) {
      if (control.kind() == inference::ModelSequenceBatching::Control::CONTROL_SEQUENCE_CORRID)
        tested.config->ids_are_text = control.data_type() == inference::TYPE_STRING;
    }
  }
}

// MLServer has a stream with other messages, so this is only for a server that has shown Triton's
// ModelConfig.
bool has_a_stream(transport::Endpoint& endpoint, const ModelUnderTest& tested) {
  if (!tested.works(Wire::kGrpcRaw)) return false;
  InferRequest request = *tested.plain;
  request.id = "oipcheck";
  const transport::Reply end = transport::collect_stream(endpoint, {&request, 1}, {Wire::kGrpcRaw}).end;
  return end.answered() && end.code != Code::kUnimplemented;
}

// A model that answers no request may simply be absent, or still loading. That is no breach of any rule.
Status check_served(transport::Endpoint& endpoint, const ModelUnderTest& tested) {
  const auto denial = [](const transport::Reply& reply) {
    return unavailable("the server denies access ({}); see --header and --cert", describe(reply));
  };
  if (tested.works_somewhere() || tested.is_decoupled()) return {};
  for (const auto& [wire, form] : tested.forms) {
    if (form.reply.denies_access()) return denial(form.reply);
  }
  std::string absence;
  for (const Wire wire : transports_of(endpoint)) {
    const Route route = tested.route(Action::kModelReady, transport_of(wire));
    const transport::Reply reply = transport::ask(endpoint, route, {.wire = wire});
    if (reply.denies_access()) return denial(reply);
    if (reply.busy())
      return unavailable("{}, and does not say whether model {} is ready", transport::turns_away(reply),
                         cite(tested.name));
    if (transport::says_yes(reply) || !reply.answered()) return {};
    if (absence.empty()) absence = describe_absence({route.model, route.version}, reply);
  }
  return not_found("{}; check the model's name, or see --wait-ready and --model-version", absence);
}

Result<ModelUnderTest> survey_model(transport::Endpoint& endpoint, const ModelChoice& model,
                                    const Survey& server) {
  ModelUnderTest tested{model, server.server.extensions};
  survey_metadata(endpoint, tested);
  survey_config(endpoint, tested);
  // A server with no metadata, such as Dynamo, cannot advertise. Its configuration may be made up but for
  // this.
  const bool cannot_advertise = server.server.name.empty() && server.server.extensions.empty();
  const auto unadvertised = cannot_advertise ? ask_config(endpoint, tested) : std::nullopt;
  if (unadvertised && unadvertised->model_transaction_policy().decoupled())
    tested.config = {.decoupled = true};
  survey_forms(endpoint, tested, server.binary_advertised);
  tested.streams_unadvertised = unadvertised && (tested.is_decoupled() || has_a_stream(endpoint, tested));
  OIP_TRY(check_served(endpoint, tested));
  if (tested.works_somewhere() || tested.is_decoupled()) tested.may_need_a_version = false;
  if (tested.may_need_a_version) {
    tested.why_no_plain = {
        "the server refuses to show the model's metadata; if it demands a version, name that with "
        "--model-version, and otherwise pass --sample",
        Skip::Cause::kNoVerdict};
  }
  return tested;
}

}  // namespace

ServerMetadata ask_server_metadata(transport::Endpoint& endpoint) {
  for (const Wire wire : transports_of(endpoint)) {
    const transport::Reply reply = transport::ask(endpoint, {Action::kServerMetadata}, {.wire = wire});
    if (reply.succeeded()) return transport::server_metadata_in(reply);
  }
  return {};
}

Result<Survey> survey(transport::Endpoint& endpoint, std::span<const ModelChoice> models) {
  Survey found{ask_server_metadata(endpoint)};
  found.binary_advertised = std::ranges::count(found.server.extensions, kBinaryExtension) > 0;
  for (const ModelChoice& model : models) {
    OIP_ASSIGN(found.models.emplace_back(), survey_model(endpoint, model, found));
  }
  return found;
}

}  // namespace oipcheck::conformance
