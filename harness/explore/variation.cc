#include "harness/explore/variation.h"

#include "conformance/checks/compare_tensors.h"
#include "conformance/probes/repeatability.h"
#include "harness/compare/judge_stream.h"

namespace oipcheck::harness {
namespace {

bool has_outputs(const transport::Reply& reply) { return reply.succeeded() && reply.response.ok(); }

// Returns whether the expectation, which was made from an earlier reply, has room for the output anyway.
bool tolerates(const fixtures::ExpectedReply& expected, const Tensor& output) {
  if (!expected.any_of.empty()) return tolerates(expected.any_of.front(), output);
  if (!expected.outputs) return true;
  if (std::ranges::count(expected.ignored_outputs, output.name) > 0) return true;
  return std::ranges::any_of(*expected.outputs, [&](const fixtures::ExpectedTensor& wanted) {
    return wanted.tensor.name == output.name && !conformance::compare_tensor(wanted, output);
  });
}

// Threads and batching reorder a float's sums, which moves it by far less than the batch tolerance.
bool differs_in_last_bits(const conformance::Repeat& repeat, const Tensor& again) {
  if (!conformance::compare_named(repeat.first, repeat.again, again.name)) return true;
  const Tensor* first = find_named(repeat.first.response->outputs, again.name);
  fixtures::ExpectedTensor near = conformance::expecting_within_batch_tolerance({first, 1}).outputs->front();
  if (!near.tolerance) return false;
  *near.tolerance->abs /= 10;
  *near.tolerance->rel /= 10;
  return !conformance::compare_tensor(near, again);
}

void note_outputs(const std::string& model, const fixtures::ExpectedReply& expected,
                  const conformance::Repeat& repeat, Variation& variation) {
  if (conformance::output_names_of(repeat.first) != conformance::output_names_of(repeat.again)) {
    variation.wholly = true;
    return;
  }
  for (const Tensor& output : repeat.again.response->outputs) {
    if (find_named(repeat.first.response->outputs, output.name)->datatype != output.datatype) {
      variation.wholly = true;
      return;
    }
    if (tolerates(expected, output)) continue;
    (differs_in_last_bits(repeat, output) ? variation.last_bits : variation.outputs)
        .emplace(model, output.name);
  }
}

void note_replies(const fixtures::Exchange& answered, std::span<const transport::Reply> first,
                  std::vector<transport::Reply> again, Variation& variation) {
  if (!std::ranges::all_of(first, has_outputs) || !std::ranges::all_of(again, has_outputs))
    variation.refuses = true;
  if (const auto& text = answered.of_the_stream.text; text && text->whole) {
    const Result<std::string> repeated =
        fixtures::joined_text_of(responses_with_outputs(again), text->output);
    if (!repeated.ok() || *repeated != *text->whole) variation.wholly = true;
    return;
  }
  if (!std::ranges::equal(first, again, {}, has_outputs, has_outputs)) {
    variation.wholly = true;
    return;
  }
  for (std::size_t turn = 0; turn < first.size(); ++turn) {
    if (!has_outputs(first[turn])) continue;
    const bool is_listed = answered.responses && turn < answered.responses->size();
    note_outputs(answered.model(), is_listed ? (*answered.responses)[turn] : answered.expect,
                 {first[turn], std::move(again[turn])}, variation);
  }
}

// Returns how many outputs still have their contents compared.
std::size_t set_aside_in(const Variation& variation, const std::string& model,
                         fixtures::ExpectedReply& expected, CaseResult& result) {
  std::size_t compared = 0;
  for (fixtures::ExpectedReply& alternative : expected.any_of)
    compared += set_aside_in(variation, model, alternative, result);
  if (!expected.outputs) return compared;
  for (fixtures::ExpectedTensor& output : *expected.outputs) {
    const std::string name = output.tensor.name;
    if (variation.outputs.contains({model, name})) {
      output = {.at = output.at,
                .tensor = {name, output.tensor.datatype, {0}},
                .any_contents = true,
                .loose = output.loose,
                .finite = output.finite,
                .range = output.range,
                .matches = output.matches};
      result.caveats.insert(
          fmt::format("output {} is set aside, since the reference does not repeat it", cite(name)));
      continue;
    }
    ++compared;
    if (variation.last_bits.contains({model, name})) {
      output.tolerance =
          conformance::expecting_within_batch_tolerance({&output.tensor, 1}).outputs->front().tolerance;
      result.caveats.insert(fmt::format(
          "output {} is compared within a tolerance, since the reference does not repeat its last bits",
          cite(name)));
    }
  }
  return compared;
}

// Each request of a data set is one more chance for an output to vary.
std::int64_t repeats_for(const fixtures::Case& scenario) {
  const std::int64_t repeats = conformance::kRepeats;
  if (scenario.steps.size() != 1 || scenario.steps.front().exchanges.empty()) return repeats;
  const fixtures::DataSet* data_set = scenario.steps.front().exchanges.front().data_set.get();
  if (data_set == nullptr) return repeats;
  const std::int64_t requests = (data_set->row_count - 1) / data_set->rows_per_request + 1;
  return (repeats - 1) / requests + 1;
}

}  // namespace

Result<Variation> find_variation(const Reference& reference, Wire wire, const fixtures::Case& original,
                                 const Consultation& first) {
  Variation variation;
  const std::int64_t repeats = repeats_for(original);
  for (std::int64_t repeat = 0; repeat < repeats && !variation.wholly; ++repeat) {
    OIP_ASSIGN(Consultation again, consult(reference, wire, original));
    // A repeat that got no answer shows no variation.
    if (again.setback.has_ended()) break;
    for (const auto& [place, replies] : first.replies)
      note_replies(place.in(first.scenario), replies, std::move(again.replies.at(place)), variation);
  }
  return variation;
}

bool set_aside(const Variation& variation, fixtures::Case& answered, CaseResult& result) {
  if (!variation.names_an_output()) return true;
  std::size_t compared = 0;
  for (fixtures::Step& step : answered.steps) {
    for (fixtures::Exchange& exchange : step.exchanges) {
      compared += set_aside_in(variation, exchange.model(), exchange.expect, result);
      if (!exchange.responses) continue;
      for (fixtures::ExpectedReply& response : *exchange.responses)
        compared += set_aside_in(variation, exchange.model(), response, result);
    }
  }
  return compared > 0;
}

}  // namespace oipcheck::harness
