// That nothing of one request is left over for the next, in a buffer, a setting or a total.
#include <cmath>

#include "backends/tensor/floats.h"
#include "conformance/probes/history.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

std::int64_t several_rows(const ModelUnderTest& model) {
  constexpr std::int64_t kSeveral = 6;
  if (model.config && model.config->batched) return std::min(model.config->max_rows, kSeveral);
  return kSeveral;
}

void large_small_large(ProbeContext& probe, RequestMaker& maker) {
  const std::int64_t rows = several_rows(probe.model());
  const std::initializer_list<Size> large_sizes{{rows, 13}, {rows, 0}, {0, 13}, {}};
  const InferRequest small = maker.accepted({{1, 2}, {1, 0}, {}}).request;
  const InferRequest large = maker.accepted(large_sizes).request;
  const InferRequest other_large = maker.accepted(large_sizes).request;
  // What a large request leaves in a buffer may stay there through any number of small ones.
  expect_no_trace(probe, small, large, other_large, "a large request with other values");
  expect_no_trace(probe, small, small, large, "a larger request");
  expect_no_trace(probe, large, large, small, "a smaller request");
}

void other_values(ProbeContext& probe, RequestMaker& maker) {
  const InferRequest observed = maker.accepted().request;
  // The one element that is left over may be the same in two requests by chance.
  for (int other = 0; other < 3; ++other)
    expect_no_trace(probe, observed, observed, maker.accepted().request, "a request with other values");
}

void after_a_choice(ProbeContext& probe, RequestMaker& maker) {
  const Tried observed = maker.accepted();
  const InferRequest other = maker.accepted().request;
  if (const auto names = known_outputs(probe.model(), observed.answer); names.size() > 1) {
    InferRequest choosy = observed.request;
    choosy.outputs = {{names.back()}};
    expect_no_trace(probe, observed.request, other, choosy, "a request for one output");
  }
  const std::vector<std::string>& versions = probe.model().metadata.versions;
  if (versions.size() < 2) return;
  for (const std::string& version : {versions.front(), versions.back()}) {
    InferRequest versioned = observed.request;
    versioned.version = version;
    expect_no_trace(probe, observed.request, other, versioned, "a request for version " + cite(version));
  }
}

void after_a_mistake(ProbeContext& probe, RequestMaker& maker) {
  const InferRequest observed = maker.accepted().request;
  const InferRequest other = maker.accepted().request;
  const Answers first = after(probe, other, observed)(0);
  for (const Mistake& mistake : mistakes_in(other, probe.model(), probe.wire())) {
    const auto after_both = [&](unsigned run) {
      tell_model(probe, other);
      return after(probe, mistake.request, observed)(run);
    };
    expect_relation(
        probe, {.circumstance = fmt::format("after a request with {}, the same request gets another answer",
                                            mistake.what),
                .usual = after(probe, other, observed),
                .varied = after_both,
                .first = first});
  }
}

// A server may make up an id for a request that has none, but cannot hit on another caller's by chance.
void id_after_a_mistake(ProbeContext& probe) {
  if (probe.model().keeps_state()) probe.does_not_apply("the model keeps state");
  InferRequest earlier = probe.plain();
  if (!earlier.id.empty()) probe.does_not_apply("the server demands an id");
  earlier.id = "oipcheck-earlier-request";
  for (const Mistake& mistake : mistakes_in(earlier, probe.model(), probe.wire())) {
    probe.send_unchecked(mistake.request);
    const transport::Reply next = probe.send_unchecked(probe.plain());
    if (!next.succeeded() || !next.response.ok()) continue;
    probe.require(
        probe.rule(), next.response->id != earlier.id, next,
        fmt::format("after a request with {}, one with no id gets that request's id", mistake.what));
  }
}

// A buffer that only ever grows changes an answer once for each new record, so no experiment can be repeated.
// Three records in a row, with a steady model before each, take the place of that.
void ever_larger(ProbeContext& probe, RequestMaker& maker) {
  if (!maker.has_length() && !maker.has_rows()) probe.does_not_apply("the model's inputs have one size");
  const InferRequest small = maker.accepted({{1, 2}, {1, 0}, {}}).request;
  const auto ask_small = [&] { return Answers{ask_model(probe, small)}; };
  std::optional<NameSet> suspects;
  NameSet noisy;
  Comparison change;
  for (const std::int64_t size : {5, 7, 9}) {
    const Answers before = ask_small();
    if (!maker.has_length() || (!maker.try_accepted({1, size}) && !maker.try_accepted({0, size}))) {
      if (!maker.has_rows() || !maker.try_accepted({size, 0}))
        probe.does_not_apply("the model takes no larger request");
    }
    const Answers later = ask_small();
    change = compare_answers(before, later, Closeness::kRounding);
    std::erase_if(change.deviations,
                  [&](const auto& any) { return suspects && !suspects->contains(any.first); });
    for (unsigned turn = 0; turn < kRepeats && !change.deviations.empty(); ++turn) {
      for (const auto& [name, noise] : compare_answers(later, ask_small(), Closeness::kRounding).deviations) {
        change.deviations.erase(name);
        noisy.insert(name);
      }
    }
    if (change.deviations.empty()) {
      const auto is_steady = [&](const Tensor& output) {
        return !noisy.contains(output.name) && !is_added_by_a_probe(output.name);
      };
      if (std::ranges::none_of(later.front().outputs, is_steady))
        probe.skip("the model is not deterministic");
      return probe.applied(probe.rule());
    }
    suspects.emplace();
    for (const auto& [name, deviation] : change.deviations) suspects->insert(name);
  }
  Deviation& shown = change.deviations.begin()->second;
  shown.finding.message.insert(0,
                               "each request that is the largest so far changes the answer to a small one: ");
  probe.fail(probe.rule(), std::move(shown.finding), *shown.proof);
}

double load_number(DataType datatype, std::string_view element) {
  if (is_float(datatype)) return load_float(datatype, element);
  return visit_integer(datatype, [&]<typename T>(T) { return static_cast<double>(load<T>(element)); });
}

// How far each number has moved from one answer to the other, beyond rounding.
Answers drift_between(const Answer& before, Answer later) {
  constexpr double kRoundingShare = 1e-5;
  std::vector<Tensor> drifts;
  for (const Tensor& output : later.outputs) {
    const Tensor* earlier = find_named(before.outputs, output.name);
    const DataType datatype = output.datatype;
    if (earlier == nullptr || earlier->shape != output.shape || earlier->datatype != datatype ||
        (!is_float(datatype) && !is_integer(datatype)))
      continue;
    Tensor& drift =
        drifts.emplace_back(Tensor{"the change in " + output.name, DataType::kFp64, output.shape});
    for (ElementCursor from(*earlier), to(output); !to.done();) {
      const double start = load_number(datatype, from.next());
      const double change = load_number(datatype, to.next()) - start;
      const bool is_rounding = is_float(datatype) && std::fabs(change) <= kRoundingShare * std::fabs(start);
      store(is_rounding ? 0.0 : change, drift.bytes);
    }
  }
  later.outputs = std::move(drifts);
  if (!before.is_usable()) later.is_inconclusive = true;
  return {std::move(later)};
}

// A total that is never cleared looks like noise, since no answer comes twice. But it moves by an amount that
// the request in between decides, which neither noise nor a counter does.
void running_total(ProbeContext& probe, RequestMaker& maker) {
  const InferRequest observed = maker.accepted().request;
  const auto drift_over = [&](const InferRequest& between) -> Experiment {
    return [&probe, &observed, between](unsigned /*run*/) {
      const Answer before = ask_model(probe, observed);
      ask_model(probe, between);
      return drift_between(before, ask_model(probe, observed));
    };
  };
  expect_relation(probe,
                  {.circumstance = "the answer to a request moves with the values of the request before",
                   .usual = drift_over(maker.accepted().request),
                   .varied = drift_over(maker.accepted().request)});
}

}  // namespace

void add_history_probes(Probes& probes) {
  // This one must be the first to send the model anything large.
  add_history_script(probes, "ever-larger", kOneFormEach, ever_larger);
  add_history_script(probes, "large-small-large", kOneFormEach, large_small_large);
  add_history_script(probes, "other-values", kOneFormEach, other_values);
  add_history_script(probes, "after-a-choice", kOneFormEach, after_a_choice);
  add_history_script(probes, "running-total", kOneFormEach, running_total);
  add_history_script(probes, "after-a-mistake", kOneFormEach, after_a_mistake);
  // For a model that keeps state, the probes of sequences have a failed step of their own.
  probes.pop_back();
  probes.back().sends_mistakes = true;
  probes.push_back({.rule = "infer.no-history",
                    .name = "id-after-a-mistake",
                    .wires = kOneFormEach,
                    .script = id_after_a_mistake,
                    .sends_mistakes = true});
}

}  // namespace oipcheck::conformance
