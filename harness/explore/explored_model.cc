#include "harness/explore/explored_model.h"

#include "conformance/probes/compare_echo.h"

namespace oipcheck::harness {
namespace {

// From the plain request's reply.
Status learn_output_names(ExploredModel& explored, Wire wire) {
  const conformance::ModelUnderTest& tested = explored.model;
  const Result<InferResponse>& response = tested.forms.at(wire).reply.response;
  const auto outputs = response.ok()
                           ? conformance::expected_echo(*tested.plain, *response, tested.metadata, {})
                           : std::nullopt;
  if (!outputs)
    return invalid_argument("model {} does not return one output for each input, so it is no echo",
                            cite(tested.name));
  const std::string& first = outputs->front().name;
  explored.numbers_outputs = explored.takes_any_shape() && first == "OUTPUT0";
  if (explored.numbers_outputs || (explored.takes_any_shape() && first == tested.plain->inputs.front().name))
    return {};
  for (std::size_t i = 0; i < outputs->size(); ++i)
    explored.output_names[tested.plain->inputs[i].name] = (*outputs)[i].name;
  return {};
}

std::string why_unexplorable(const conformance::ModelUnderTest& tested) {
  if (!tested.plain || tested.may_need_a_version) return tested.why_no_plain.reason;
  for (const auto& [wire, form] : tested.forms) {
    if (form.reply.turned_away()) return transport::turns_away(form.reply);
  }
  return "no plain request succeeds; see oipcheck conform, or pass --sample";
}

}  // namespace

Result<ExploredModel> prepare_to_explore(conformance::ModelUnderTest tested,
                                         std::optional<backends::ModelSpec> own, Target& target,
                                         const std::optional<Reference>& given) {
  // The one with the least to convert comes first.
  constexpr std::array kTrusted{Wire::kGrpcRaw, Wire::kGrpcTyped, Wire::kRestJson, Wire::kRestBinary};
  const auto* const trusted = std::ranges::find_if(
      kTrusted, [&](Wire wire) { return tested.works(wire) && tested.forms.at(wire).reply.response.ok(); });
  if (trusted == kTrusted.end())
    return invalid_argument("model {} cannot be explored: {}", cite(tested.name), why_unexplorable(tested));
  ExploredModel explored{.model = std::move(tested), .own = std::move(own), .reference = given};
  if (explored.model.echo) OIP_TRY(learn_output_names(explored, *trusted));
  if (given || explored.model.echo) return explored;

  const Reference itself{.target = &target,
                         .wire = explored.own ? Wire::kDirect : *trusted,
                         .sends_individually = true,
                         .has_batch_tolerance = !explored.own,
                         .tolerance = fixtures::Tolerance()};
  fixtures::Case plain{.steps = {{.exchanges = {{*explored.model.plain}}}}};
  if (explored.own) plain.models = {*explored.own};
  OIP_ASSIGN(Consultation answers, consult(itself, *trusted, plain));
  Variation variation;
  if (!answers.setback.has_ended()) {
    OIP_ASSIGN(variation, find_variation(itself, *trusted, plain, answers.scenario));
  }
  if (variation.wholly || !set_aside(variation, answers.scenario, answers.setback)) return explored;
  explored.reference = itself;
  explored.variation = std::move(variation);
  return explored;
}

std::string how_it_is_judged(const ExploredModel& explored) {
  if (!explored.reference)
    return explored.model.echo ? "by the rules and as an echo"
                               : "by the rules alone, since it is not deterministic";
  if (explored.diffs) return "against the reference";
  if (explored.reference->model) return "by the rules and the oracle";
  return fmt::format("by the rules, and by what each request gets alone as {}",
                     name_of(*explored.reference->wire));
}

}  // namespace oipcheck::harness
