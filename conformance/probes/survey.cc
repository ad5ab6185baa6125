#include "conformance/probes/survey.h"

#include "backends/codecs/grpc_codec.h"
#include "backends/codecs/rest_metadata.h"
#include "backends/tensor/extensions.h"
#include "conformance/probes/compare_echo.h"
#include "conformance/probes/extension_call.h"
#include "conformance/probes/inputs.h"
#include "fixtures/format/carriage.h"
#include "oip_extensions.pb.h"

namespace oipcheck {
namespace {

// One form of each transport that the peer offers.
std::vector<Wire> transports_of(const Peer& peer) {
  std::vector<Wire> wires;
  for (const Wire wire : kEveryForm) {
    if (peer.offers(wire) && (wires.empty() || transport_of(wires.back()) != transport_of(wire)))
      wires.push_back(wire);
  }
  return wires;
}

std::string likely_version(const Subject& subject) {
  return subject.metadata.versions.empty() ? "1" : subject.metadata.versions.back();
}

// gRPC first, since the versions that it lists may be needed for REST.
void survey_metadata(Peer& peer, Subject& subject) {
  std::vector<Wire> wires = transports_of(peer);
  std::ranges::reverse(wires);
  for (const Wire wire : wires) {
    Reply reply = peer.ask({Action::kModelMetadata, subject.name}, wire);
    if (reply.refused()) {
      reply = peer.ask({Action::kModelMetadata, subject.name, likely_version(subject)}, wire);
      if (reply.succeeded()) subject.version_needed[transport_of(wire)] = likely_version(subject);
    }
    if (!reply.succeeded()) continue;
    ModelMetadata metadata =
        reply.on_rest() ? decode_rest_model_metadata(reply.body) : decode_grpc_model_metadata(reply.body);
    for (std::vector<TensorMetadata>* tensors : {&metadata.inputs, &metadata.outputs}) {
      if (tensors->size() > kMaxTensorsCompared) tensors->clear();
    }
    if (!metadata.inputs.empty() || subject.metadata.inputs.empty()) subject.metadata = std::move(metadata);
  }
}

void survey_config(Peer& peer, Subject& subject) {
  if (!subject.advertises(kConfigExtension)) return;
  const Wire wire = transports_of(peer).back();
  const Route route = subject.route(Action::kModelConfig, transport_of(wire));
  const Reply reply = peer.send(named_request(route.action, route.model, route.version, transport_of(wire)),
                                wire, JsonLayout::kFlat);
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

// As it is, then with each thing that a server may wrongly demand, so that one such fault spoils no other
// probe.
std::vector<InferRequest> fallbacks_for(InferRequest request, const Subject& subject) {
  std::vector<RequestedOutput> outputs = std::exchange(request.outputs, {});
  if (outputs.empty()) {
    for (const TensorMetadata& output : subject.metadata.outputs) outputs.push_back({output.name});
  }
  if (outputs.empty() && subject.takes_any_tensors()) outputs.push_back({request.inputs.front().name});
  request.model = subject.name;
  request.id.clear();
  std::vector<InferRequest> fallbacks{request};
  if (request.version.empty() && (!subject.metadata.versions.empty() || !subject.version_needed.empty())) {
    request.version = likely_version(subject);
    fallbacks.push_back(request);
    if (subject.version_needed.empty()) request.version.clear();
  }
  request.id = "oipcheck";
  fallbacks.push_back(request);
  request.outputs = std::move(outputs);
  if (!request.outputs.empty()) fallbacks.push_back(request);
  return fallbacks;
}

class FormSurvey {
 public:
  FormSurvey(Peer& peer, Subject& subject, bool binary_advertised)
      : peer_(peer), subject_(subject), binary_advertised_(binary_advertised) {}

  void find_plain_request(std::span<const InferRequest> candidates) {
    for (const InferRequest& candidate : candidates) {
      for (const InferRequest& request : fallbacks_for(candidate, subject_)) {
        Forms forms = try_forms(request);
        if (!subject_.plain || count_working(forms) > count_working(subject_.forms)) {
          subject_.plain = request;
          subject_.forms = std::move(forms);
        }
        if (std::ranges::none_of(subject_.forms, [](const auto& form) {
              return form.second.excuse.empty() && form.second.reply.refused();
            }))
          return;
      }
      if (subject_.works_somewhere()) return;
    }
  }

 private:
  using Forms = std::map<Wire, FormState>;

  static std::ptrdiff_t count_working(const Forms& forms) {
    return std::ranges::count_if(forms, [](const auto& form) { return form.second.works(); });
  }

  Forms try_forms(const InferRequest& request) {
    Forms forms;
    for (const Wire wire : kEveryForm) {
      if (peer_.offers(wire)) forms[wire] = try_form(request, wire);
    }
    if (forms.contains(Wire::kRestJson)) excuse_json_outputs(forms);
    return forms;
  }

  FormState try_form(const InferRequest& request, Wire wire) {
    const Carriage carriage = carriage_of(request.inputs, wire);
    if (carriage.level == Carriage::Level::kImpossible) return {.excuse = cannot_carry(wire, carriage)};
    // A form that has cost one timeout costs no second.
    if (silent_.contains(wire)) return silent_.at(wire);
    FormState form{peer_.send(request, wire, JsonLayout::kFlat)};
    if (form.reply.refused() && carriage.level == Carriage::Level::kOptional)
      form.excuse = may_refuse(wire, carriage.what, form.reply);
    if (wire == Wire::kRestBinary && !form.works() && !binary_advertised_)
      form.excuse = "the server has no binary tensors";
    if (!form.reply.answered()) silent_[wire] = form;
    if (subject_.echo && form.works() && form.reply.response.ok())
      form.echo_intact = !compare_echo(request, *form.reply.response, subject_.metadata, {});
    return form;
  }

  // What another form or the metadata shows of the outputs may be more than JSON can hold.
  void excuse_json_outputs(Forms& forms) const {
    FormState& json = forms.at(Wire::kRestJson);
    if (!json.excuse.empty() || !json.reply.answered() || (json.works() && json.reply.response.ok())) return;
    std::vector<Tensor> outputs;
    outputs.reserve(subject_.metadata.outputs.size());
    for (const TensorMetadata& output : subject_.metadata.outputs)
      outputs.push_back(ordinary_tensor(output.name, output.datatype, {1}));
    for (const auto& [wire, form] : forms) {
      if (form.works() && form.reply.response.ok()) outputs = form.reply.response->outputs;
    }
    if (const Carriage carriage = carriage_of(outputs, Wire::kRestJson);
        carriage.level != Carriage::Level::kExact)
      json = {json.works() ? Reply{Outcome::kUnreachable} : std::move(json.reply),
              fmt::format("rest-json need not carry the model's outputs: {}", carriage.what)};
  }

  Peer& peer_;
  Subject& subject_;
  bool binary_advertised_;
  Forms silent_;
};

// A model that answers no request may simply be absent, or still loading. That is no breach of any rule.
Status check_served(Peer& peer, const Subject& subject) {
  const auto denial = [](const Reply& reply) {
    return unavailable("the server denies access ({}); see --header and --cert", describe(reply));
  };
  if (subject.works_somewhere() || subject.is_decoupled()) return {};
  for (const auto& [wire, form] : subject.forms) {
    if (form.reply.denies_access()) return denial(form.reply);
  }
  std::string answer;
  for (const Wire wire : transports_of(peer)) {
    const Reply reply = peer.ask(subject.route(Action::kModelReady, transport_of(wire)), wire);
    if (reply.denies_access()) return denial(reply);
    if (says_yes(reply) || !reply.answered()) return {};
    if (answer.empty()) answer = reply.succeeded() ? "ready is false" : describe(reply);
  }
  return not_found("model {} is not ready on the server ({}); check its name, or see --wait-ready",
                   cite(subject.name), answer);
}

Result<Subject> survey_model(Peer& peer, const ModelChoice& model, const Survey& server) {
  Subject subject{model, server.server.extensions};
  survey_metadata(peer, subject);
  survey_config(peer, subject);
  if (subject.is_decoupled()) {
    subject.why_no_plain = "the model is decoupled, and answers only on a stream";
  } else if (const auto candidates = candidate_requests(subject); candidates.ok()) {
    FormSurvey(peer, subject, server.binary_advertised).find_plain_request(*candidates);
  } else {
    subject.why_no_plain = candidates.status().message();
  }
  if (const auto json = subject.forms.find(Wire::kRestJson);
      json != subject.forms.end() && json->second.reply.refused())
    subject.only_nested_json_works =
        peer.send(*subject.plain, Wire::kRestJson, JsonLayout::kNested).succeeded();
  OIP_TRY(check_served(peer, subject));
  return subject;
}

std::string why_nothing_works(const Subject& subject) {
  const auto tried = std::ranges::find_if(
      subject.forms, [](const auto& form) { return form.second.reply.asked.route.has_value(); });
  if (tried == subject.forms.end()) return subject.forms.begin()->second.excuse;
  const Reply& reply = tried->second.reply;
  if (subject.sample) return "the sample got " + describe(reply);
  return fmt::format(
      "a request made from its metadata got {}{}", describe(reply),
      reply.refused() && !reply.turned_away() ? "; pass --sample if it needs other inputs" : "");
}

std::string describe(const Subject& subject) {
  const std::string name = fmt::format("model {}{}", cite(subject.name), subject.echo ? " (an echo)" : "");
  if (subject.is_decoupled()) return name + ": decoupled, so of inference only its stream is checked";
  if (!subject.plain) return fmt::format("{}: no inference is checked: {}", name, subject.why_no_plain);
  if (!subject.works_somewhere())
    return fmt::format("{}: no inference is checked: {}", name, why_nothing_works(subject));
  constexpr std::size_t kMaxInputsShown = 3;
  std::vector<std::string> inputs;
  for (const Tensor& input : subject.plain->inputs)
    inputs.push_back(
        fmt::format("{} {} {}", cite(input.name), name_of(input.datatype), format_shape(input.shape)));
  if (inputs.size() > kMaxInputsShown)
    inputs = {inputs.front(), fmt::format("and {} more", inputs.size() - 1)};
  if (subject.takes_any_tensors() && !subject.sample)
    return name + ": declares no inputs, so every kind is tried";
  return fmt::format("{}: inputs from {}: {}", name, subject.sample ? "the sample" : "its metadata",
                     join(inputs, ", "));
}

}  // namespace

ServerMetadata ask_server_metadata(Peer& peer) {
  for (const Wire wire : transports_of(peer)) {
    const Reply reply = peer.ask({Action::kServerMetadata}, wire);
    if (reply.succeeded())
      return reply.on_rest() ? decode_rest_server_metadata(reply.body)
                             : decode_grpc_server_metadata(reply.body);
  }
  return {};
}

Result<Survey> survey(Peer& peer, std::span<const ModelChoice> models) {
  Survey found{ask_server_metadata(peer)};
  found.binary_advertised = std::ranges::count(found.server.extensions, kBinaryExtension) > 0;
  for (const ModelChoice& model : models) {
    OIP_ASSIGN(found.subjects.emplace_back(), survey_model(peer, model, found));
  }
  return found;
}

std::vector<std::string> describe(const Survey& survey) {
  const std::string extensions = excerpt(join(survey.server.extensions, ", "), 400);
  std::vector<std::string> lines{fmt::format("server {}, version {}; extensions: {}",
                                             cite(survey.server.name), cite(survey.server.version),
                                             extensions.empty() ? "none" : extensions)};
  const auto any = [&](const auto& predicate) { return std::ranges::any_of(survey.subjects, predicate); };
  if (any([](const Subject& subject) {
        return subject.forms.contains(Wire::kRestBinary) && subject.works_somewhere();
      })) {
    const bool work = any([](const Subject& subject) { return subject.works(Wire::kRestBinary); });
    lines.push_back(fmt::format("binary tensors: {}advertised, and {}",
                                survey.binary_advertised ? "" : "not ", work ? "accepted" : "refused"));
    if (work && !survey.binary_advertised) lines.back() += "; faults in them only warn";
  }
  for (const Subject& subject : survey.subjects) lines.push_back(describe(subject));
  return lines;
}

}  // namespace oipcheck
