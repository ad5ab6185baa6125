#include "harness/explore/quarry.h"

#include "conformance/probes/compare_echo.h"

namespace oipcheck {
namespace {

// From the plain request's reply.
Status learn_output_names(Quarry& quarry, Wire wire) {
  const Subject& subject = quarry.subject;
  const Result<InferResponse>& response = subject.forms.at(wire).reply.response;
  const auto outputs =
      response.ok() ? expected_echo(*subject.plain, *response, subject.metadata, {}) : std::nullopt;
  if (!outputs)
    return invalid_argument("model {} does not return one output for each input, so it is no echo",
                            cite(subject.name));
  const std::string& first = outputs->front().name;
  quarry.numbers_outputs = quarry.takes_any_shape() && first == "OUTPUT0";
  if (quarry.numbers_outputs || (quarry.takes_any_shape() && first == subject.plain->inputs.front().name))
    return {};
  for (std::size_t i = 0; i < outputs->size(); ++i)
    quarry.output_names[subject.plain->inputs[i].name] = (*outputs)[i].name;
  return {};
}

std::string why_unexplorable(const Subject& subject) {
  if (!subject.plain || subject.may_need_a_version) return subject.why_no_plain.reason;
  for (const auto& [wire, form] : subject.forms) {
    if (form.reply.turned_away()) return turns_away(form.reply);
  }
  return "no plain request succeeds; see oipcheck conform, or pass --sample";
}

}  // namespace

Result<Quarry> make_quarry(Subject subject, std::optional<ModelSpec> own, Target& target,
                           const std::optional<Reference>& given) {
  // The one with the least to convert comes first.
  constexpr std::array kTrusted{Wire::kGrpcRaw, Wire::kGrpcTyped, Wire::kRestJson, Wire::kRestBinary};
  const auto* const trusted = std::ranges::find_if(
      kTrusted, [&](Wire wire) { return subject.works(wire) && subject.forms.at(wire).reply.response.ok(); });
  if (trusted == kTrusted.end())
    return invalid_argument("model {} cannot be explored: {}", cite(subject.name), why_unexplorable(subject));
  Quarry quarry{.subject = std::move(subject), .own = std::move(own), .reference = given};
  if (quarry.subject.echo) OIP_TRY(learn_output_names(quarry, *trusted));
  if (given || quarry.subject.echo) return quarry;

  const Reference itself{.target = &target,
                         .wire = quarry.own ? Wire::kDirect : *trusted,
                         .plainly = true,
                         .nearly = !quarry.own,
                         .tolerance = Tolerance()};
  Case plain{.steps = {{.exchanges = {{*quarry.subject.plain}}}}};
  if (quarry.own) plain.models = {*quarry.own};
  OIP_ASSIGN(Consultation answers, consult(itself, *trusted, plain));
  Variation variation;
  if (!answers.setback.has_ended()) {
    OIP_ASSIGN(variation, find_variation(itself, *trusted, plain, answers.scenario));
  }
  if (variation.wholly || !set_aside(variation, answers.scenario, answers.setback)) return quarry;
  quarry.reference = itself;
  quarry.variation = std::move(variation);
  return quarry;
}

std::string how_it_is_judged(const Quarry& quarry) {
  if (!quarry.reference)
    return quarry.subject.echo ? "by the rules and as an echo"
                               : "by the rules alone, since it is not deterministic";
  if (quarry.diffs) return "against the reference";
  if (quarry.reference->model) return "by the rules and the oracle";
  return fmt::format("by the rules, and by what each request gets alone as {}",
                     name_of(*quarry.reference->wire));
}

}  // namespace oipcheck
