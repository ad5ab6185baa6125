#include "harness/explore/explored_model.h"

#include "conformance/probes/compare_echo.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/survey.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::harness {
namespace {

// The form with the least to convert comes first.
constexpr std::array kTrustedForms{Wire::kGrpcRaw, Wire::kGrpcTyped, Wire::kRestJson, Wire::kRestBinary};

std::optional<Wire> trusted_form(const conformance::ModelUnderTest& tested, const Target& target) {
  for (const Wire wire : kTrustedForms) {
    if (!target.offers(wire) || !tested.works(wire)) continue;
    // A decoupled model may serve a request with no response at all.
    if (tested.is_decoupled() || tested.forms.at(wire).reply.response.ok()) return wire;
  }
  return std::nullopt;
}

// Returns the stream's end, or its first error.
transport::Reply try_on_a_stream(conformance::Conversation& conversation, const InferRequest& request) {
  transport::Reply outcome;
  // An error on a stream has no status, so it may be a busy server's.
  for (int turn = 0; turn < kTriesOfARefusal; ++turn) {
    const transport::StreamReply stream =
        *conversation.run({.exchanges = {{request}}, .streamed = true}).stream;
    const std::vector<transport::Reply>& replies = stream.by_request.front();
    const auto error = std::ranges::find_if(replies, &transport::Reply::refused);
    if (error == replies.end() || !stream.end.succeeded()) return stream.end;
    outcome = *error;
  }
  return outcome;
}

conformance::FormState try_form_on_a_stream(Session& session, const InferRequest& request, Wire wire) {
  const fixtures::WireSupport support = fixtures::wire_support_for(request.inputs, wire);
  if (support.level == fixtures::WireSupport::Level::kImpossible)
    return {.excuse = fixtures::cannot_carry(wire, support)};
  conformance::Conversation conversation =
      session.converse(wire, transport::Patience::kLong, /*keeps_record=*/false);
  conformance::FormState form{try_on_a_stream(conversation, request)};
  conversation.end();
  return form;
}

// Pairs the inputs of the plain request with the outputs of its reply.
void learn_output_names(ExploredModel& explored, Wire wire) {
  const conformance::ModelUnderTest& tested = explored.model;
  const auto outputs =
      conformance::expected_echo(*tested.plain, *tested.forms.at(wire).reply.response, tested.metadata, {});
  if (!outputs) {
    explored.obstacle = "it does not return one output for each input, so it is no echo";
    return;
  }
  if (explored.takes_any_shape()) {
    const std::string& first = outputs->front().name;
    explored.numbers_outputs = first == "OUTPUT0";
    if (explored.numbers_outputs || first == tested.plain->inputs.front().name) return;
  }
  for (std::size_t i = 0; i < outputs->size(); ++i)
    explored.output_names[tested.plain->inputs[i].name] = (*outputs)[i].name;
}

std::string why_unexplorable(const conformance::ModelUnderTest& tested) {
  if (!tested.plain || tested.may_need_a_version) return tested.why_no_plain.reason;
  for (const auto& [wire, form] : tested.forms) {
    if (form.reply.turned_away()) return transport::turns_away(form.reply);
  }
  return "no plain request succeeds; see oipcheck conform, or pass --sample";
}

// Asks about the plain request again and again. Returns whether any of its outputs can be compared.
Result<bool> learn_variation(ExploredModel& explored, const Reference& reference, Wire wire) {
  const fixtures::Case plain = explored.plain_case();
  OIP_ASSIGN(Consultation answers, consult(reference, wire, plain));
  if (answers.setback.has_ended()) return true;
  OIP_ASSIGN(const Variation variation, find_variation(reference, wire, plain, answers));
  if (variation.wholly) return false;
  explored.variation = variation;
  return set_aside(variation, answers.scenario, answers.setback);
}

// A sequence that finds no slot waits for one, so the server with fewer slots sets the limit.
Status keep_to_the_slots_of(const Reference& reference, conformance::ModelUnderTest& tested) {
  OIP_ASSIGN(const std::unique_ptr<Session> session, reference.target->open_for_questions({}));
  conformance::ModelChoice choice = static_cast<const conformance::ModelChoice&>(tested);
  choice.name = mapped(reference.migration.reversed().models, choice.name);
  if (choice.sample) choice.sample->model = choice.name;
  const Result<conformance::Survey> found = conformance::survey(session->endpoint(), {&choice, 1});
  std::int64_t slots = 1;
  if (found.ok() && found->models.front().config) slots = found->models.front().config->sequence_slots;
  tested.config->sequence_slots = std::min(tested.config->sequence_slots, slots);
  return {};
}

Status prepare_the_other_server(ExploredModel& explored) {
  Target& other = *explored.reference->target;
  if (explored.stateful() && explored.model.config)
    OIP_TRY(keep_to_the_slots_of(*explored.reference, explored.model));
  const std::optional<Wire> wire = trusted_form(explored.model, other);
  if (wire) return learn_variation(explored, *explored.reference, *wire).status();
  if (explored.decoupled())
    explored.obstacle = "it is decoupled, and answers only on a gRPC stream; pass --against-grpc";
  return {};
}

}  // namespace

bool ExploredModel::stateful() const {
  if (model.config) return model.config->stateful;
  return model.sample && model.sample->parameters.contains(kSequenceId);
}

const TensorMetadata* ExploredModel::declaration_of(const std::string& input) const {
  const TensorMetadata* declared = find_named(model.metadata.inputs, input);
  if (declared == nullptr || !model.sample) return declared;
  const Tensor* sampled = find_named(model.sample->inputs, input);
  if (sampled != nullptr && !matches(declared->shape, sampled->shape)) return nullptr;
  return declared;
}

fixtures::Case ExploredModel::plain_case() const {
  fixtures::Case plain{.steps = {{.exchanges = {{.request = *model.plain, .expect = {.rule = "infer.ok"}}},
                                  .streamed = decoupled()}}};
  if (own) plain.models = {*own};
  return plain;
}

std::optional<std::int64_t> rows_of(std::span<const Tensor> inputs) {
  const Shape& first = inputs.front().shape;
  if (first.empty() || first[0] == 0) return std::nullopt;
  for (const Tensor& input : inputs) {
    if (input.shape.empty() || input.shape[0] != first[0]) return std::nullopt;
  }
  return first[0];
}

void survey_streams(Session& session, conformance::ModelUnderTest& tested) {
  tested.plain.reset();
  tested.forms.clear();
  Result<std::vector<InferRequest>> candidates = conformance::candidate_requests(tested);
  // Several responses are no echo of one request.
  tested.echo = false;
  if (!session.endpoint().offers(Wire::kGrpcRaw)) {
    tested.why_no_plain = {"it is decoupled, and answers only on a gRPC stream; pass --grpc"};
    return;
  }
  if (!candidates.ok()) {
    tested.why_no_plain = {candidates.status().message()};
    return;
  }
  for (InferRequest& request : *candidates) {
    request.model = tested.name;
    if (!tested.version.empty()) request.version = tested.version;
    request.id = "oipcheck";
    tested.plain = request;
    for (const Wire wire : {Wire::kGrpcTyped, Wire::kGrpcRaw})
      tested.forms[wire] = try_form_on_a_stream(session, request, wire);
    const auto is_refused = [](const auto& form) { return form.second.reply.refused(); };
    if (tested.works_somewhere() || std::ranges::none_of(tested.forms, is_refused)) return;
  }
}

Status prepare_to_explore(ExploredModel& explored, Target& target) {
  const std::optional<Wire> trusted = trusted_form(explored.model, target);
  if (!trusted) {
    explored.obstacle = why_unexplorable(explored.model);
  } else if (explored.decoupled() && explored.has_an_oracle()) {
    explored.obstacle = "it is decoupled, and an ONNX model gives only one response";
  } else if (explored.model.echo) {
    learn_output_names(explored, *trusted);
  }
  if (!explored.obstacle.empty() || explored.has_an_oracle()) return {};
  if (explored.reference) return prepare_the_other_server(explored);
  if (explored.model.echo) return {};

  Reference itself{.target = &target,
                   .wire = trusted,
                   .sends_individually = true,
                   .has_batch_tolerance = !explored.own,
                   .tolerance = fixtures::Tolerance()};
  // The form `direct` has no streams.
  if (explored.own && !explored.decoupled()) itself.wire = Wire::kDirect;
  OIP_ASSIGN(const bool is_comparable, learn_variation(explored, itself, *trusted));
  if (is_comparable) explored.reference = itself;
  return {};
}

std::string how_it_is_judged(const ExploredModel& explored) {
  if (explored.diffs()) return "against the reference";
  if (explored.has_an_oracle()) return "by the rules and the oracle";
  if (explored.reference)
    return fmt::format("by the rules, and by what each request gets alone as {}",
                       name_of(*explored.reference->wire));
  if (explored.model.echo) return "by the rules and as an echo";
  return "by the rules alone, since it is not deterministic";
}

}  // namespace oipcheck::harness
