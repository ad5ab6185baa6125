#include "conformance/probes/survey.h"

#include "backends/codecs/rest_codec.h"
#include "backends/tensor/extensions.h"
#include "conformance/conversation/extension_call.h"
#include "conformance/conversation/serving.h"
#include "conformance/probes/form_survey.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

// One form of each transport that the endpoint offers.
std::vector<Wire> transports_of(const Endpoint& endpoint) {
  std::vector<Wire> wires;
  for (const Wire wire : kEveryForm) {
    if (endpoint.offers(wire) && (wires.empty() || transport_of(wires.back()) != transport_of(wire)))
      wires.push_back(wire);
  }
  return wires;
}

// As a server refuses a call that lacks something.
bool blames_the_client(const Reply& reply) {
  return reply.refused() && (reply.code == Code::kInvalidArgument || reply.code == Code::kNotFound);
}

// gRPC first, since the versions that it lists may be needed for REST.
void survey_metadata(Endpoint& endpoint, Subject& subject) {
  std::vector<Wire> wires = transports_of(endpoint);
  std::ranges::reverse(wires);
  subject.may_need_a_version = subject.version.empty();
  for (const Wire wire : wires) {
    Reply reply = ask(endpoint, {Action::kModelMetadata, subject.name, subject.version},
                      {.wire = wire, .patience = Patience::kLong});
    if (!blames_the_client(reply)) subject.may_need_a_version = false;
    if (reply.refused() && subject.version.empty()) {
      reply = ask(endpoint, {Action::kModelMetadata, subject.name, likely_version(subject)}, {.wire = wire});
      if (reply.succeeded()) subject.version_needed[transport_of(wire)] = likely_version(subject);
    }
    if (!reply.succeeded()) continue;
    subject.may_need_a_version = false;
    ModelMetadata metadata = model_metadata_in(reply);
    for (std::vector<TensorMetadata>* tensors : {&metadata.inputs, &metadata.outputs}) {
      if (tensors->size() > kMaxTensorsCompared) tensors->clear();
    }
    if (!metadata.inputs.empty() || subject.metadata.inputs.empty()) subject.metadata = std::move(metadata);
  }
}

void survey_config(Endpoint& endpoint, Subject& subject) {
  if (!subject.advertises(kConfigExtension)) return;
  const Wire wire = transports_of(endpoint).back();
  const Route route = subject.route(Action::kModelConfig, transport_of(wire));
  const Reply reply =
      endpoint.send(named_request(route.action, route.model, route.version, transport_of(wire)), {wire});
  if (!reply.succeeded()) return;
  const auto message = extension_reply<inference::ModelConfigResponse>(route.action, reply);
  if (!message.ok()) return;
  const inference::ModelConfig& config = message->config();
  subject.config = {config.max_batch_size() > 0, config.model_transaction_policy().decoupled(),
                    config.response_cache().enable(), config.has_sequence_batching()};
  subject.config->max_rows = config.max_batch_size();
  const auto& sequencing = config.sequence_batching();
  subject.config->sequence_slots = std::max(
      1, sequencing.has_oldest() ? sequencing.oldest().max_candidate_sequences() : config.max_batch_size());
  for (const auto& input : sequencing.control_input()) {
    for (const auto& control : input.control()) {
      if (control.kind() == inference::ModelSequenceBatching::Control::CONTROL_SEQUENCE_CORRID)
        subject.config->ids_are_text = control.data_type() == inference::TYPE_STRING;
    }
  }
}

// A model that answers no request may simply be absent, or still loading. That is no breach of any rule.
Status check_served(Endpoint& endpoint, const Subject& subject) {
  const auto denial = [](const Reply& reply) {
    return unavailable("the server denies access ({}); see --header and --cert", describe(reply));
  };
  if (subject.works_somewhere() || subject.is_decoupled()) return {};
  for (const auto& [wire, form] : subject.forms) {
    if (form.reply.denies_access()) return denial(form.reply);
  }
  std::string absence;
  for (const Wire wire : transports_of(endpoint)) {
    const Route route = subject.route(Action::kModelReady, transport_of(wire));
    const Reply reply = ask(endpoint, route, {.wire = wire});
    if (reply.denies_access()) return denial(reply);
    if (reply.busy())
      return unavailable("{}, and does not say whether model {} is ready", turns_away(reply),
                         cite(subject.name));
    if (says_yes(reply) || !reply.answered()) return {};
    if (absence.empty()) absence = describe_absence({route.model, route.version}, reply);
  }
  return not_found("{}; check the model's name, or see --wait-ready and --model-version", absence);
}

Result<Subject> survey_model(Endpoint& endpoint, const ModelChoice& model, const Survey& server) {
  Subject subject{model, server.server.extensions};
  survey_metadata(endpoint, subject);
  survey_config(endpoint, subject);
  survey_forms(endpoint, subject, server.binary_advertised);
  OIP_TRY(check_served(endpoint, subject));
  if (subject.works_somewhere() || subject.is_decoupled()) subject.may_need_a_version = false;
  if (subject.may_need_a_version) {
    subject.why_no_plain = {
        "the server refuses to show the model's metadata; if it demands a version, name that with "
        "--model-version, and otherwise pass --sample",
        Skip::Cause::kNoVerdict};
  }
  return subject;
}

}  // namespace

ServerMetadata ask_server_metadata(Endpoint& endpoint) {
  for (const Wire wire : transports_of(endpoint)) {
    const Reply reply = ask(endpoint, {Action::kServerMetadata}, {.wire = wire});
    if (reply.succeeded()) return server_metadata_in(reply);
  }
  return {};
}

Result<Survey> survey(Endpoint& endpoint, std::span<const ModelChoice> models) {
  Survey found{ask_server_metadata(endpoint)};
  found.binary_advertised = std::ranges::count(found.server.extensions, kBinaryExtension) > 0;
  for (const ModelChoice& model : models) {
    OIP_ASSIGN(found.subjects.emplace_back(), survey_model(endpoint, model, found));
  }
  return found;
}

}  // namespace oipcheck
