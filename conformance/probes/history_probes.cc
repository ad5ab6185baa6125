// That an answer does not depend on the requests that came before. To a model that keeps state each request
// is a whole sequence, so there the same scripts show whether a sequence starts afresh.
#include <cmath>

#include "backends/tensor/floats.h"
#include "conformance/probes/mistakes.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/repeatability.h"
#include "conformance/probes/request_maker.h"

namespace oipcheck::conformance {
namespace {

using Script = void (*)(ProbeContext&, RequestMaker&);

Experiment after(ProbeContext& probe, const InferRequest& earlier, const InferRequest& observed) {
  return [&probe, earlier, observed](unsigned /*run*/) {
    try_model(probe, earlier);
    return Answers{ask_model(probe, observed)};
  };
}

// `what` names the other earlier request, as in "a larger request".
void expect_no_trace(ProbeContext& probe, const InferRequest& observed, const InferRequest& usual_earlier,
                     const InferRequest& other_earlier, std::string_view what) {
  expect_relation(probe, {.circumstance = fmt::format("after {}, the same request gets another answer", what),
                          .usual = after(probe, usual_earlier, observed),
                          .varied = after(probe, other_earlier, observed)});
}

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
  const InferRequest other = maker.accepted().request;
  expect_no_trace(probe, observed, observed, other, "a request with other values");

  // A cache whose key leaves something out answers the second of two near twins as it did the first.
  InferRequest twin = observed;
  std::vector<std::string> elements = wire_elements(observed.inputs.back());
  const std::vector<std::string> others = wire_elements(other.inputs.back());
  const auto replacement =
      std::ranges::find_if(others, [&](const std::string& element) { return element != elements.back(); });
  if (replacement == others.end()) return;
  elements.back() = *replacement;
  twin.inputs.back().bytes = join(elements, "");
  expect_no_trace(probe, observed, other, twin, "a request that differs only in its last element");
}

// Gives a request the shapes of another size, if they hold as many elements.
std::optional<InferRequest> reshaped(InferRequest request, const std::vector<Tensor>& blanks) {
  bool changed = false;
  for (std::size_t i = 0; i < blanks.size(); ++i) {
    Shape& shape = request.inputs[i].shape;
    if (*element_count(shape) != *element_count(blanks[i].shape)) return std::nullopt;
    if (shape != blanks[i].shape) changed = true;
    shape = blanks[i].shape;
  }
  if (!changed) return std::nullopt;
  return request;
}

Answers shapes_in(Answer answer) {
  for (Tensor& output : answer.outputs) {
    std::string sizes;
    for (const std::int64_t size : output.shape) store(size, sizes);
    output = {"the shape of " + output.name, DataType::kInt64, {std::ssize(output.shape)}, sizes};
  }
  return {std::move(answer)};
}

void same_bytes(ProbeContext& probe, RequestMaker& maker) {
  constexpr Size kWide{1, 6};
  constexpr Size kTall{2, 3};
  const std::vector<Tensor> tall_blanks = maker.blank_inputs(kTall);
  if (!maker.is_affordable(kWide) || !reshaped(maker.make(kWide), tall_blanks))
    probe.does_not_apply("no two shapes of the model's inputs hold the same bytes");
  const InferRequest wide = maker.accepted({kWide}).request;
  const InferRequest other_tall = maker.accepted({kTall}).request;
  expect_no_trace(probe, *reshaped(wide, tall_blanks), other_tall, wide, "the same bytes in another shape");

  // A cache that keeps everything has spoilt both sides of that. New bytes still show it in the outputs'
  // shapes.
  const auto tall_after_wide = [&](unsigned /*run*/) {
    const InferRequest fresh = maker.make(kWide);
    try_model(probe, fresh);
    Answer answer = try_model(probe, *reshaped(fresh, tall_blanks));
    answer.is_inconclusive = !answer.is_usable();
    return shapes_in(std::move(answer));
  };
  expect_relation(probe,
                  {.circumstance = "after the same bytes in another shape, the outputs have other shapes",
                   .usual = [&](unsigned /*run*/) { return shapes_in(maker.accepted({kTall}).answer); },
                   .varied = tall_after_wide});
}

void same_id(ProbeContext& probe, RequestMaker& maker) {
  InferRequest observed = maker.accepted().request;
  InferRequest earlier = maker.accepted().request;
  std::random_device entropy;
  const auto new_id = [&] { return fmt::format("history-{}", entropy()); };
  // Each run sends the same inputs with a new id, which the reply must have too.
  const auto with_ids = [&](bool same) {
    earlier.id = new_id();
    observed.id = same ? earlier.id : new_id();
    return after(probe, earlier, observed)(0);
  };
  expect_relation(probe, {.circumstance = "after another request with its id, a request gets another answer",
                          .usual = [&](unsigned /*run*/) { return with_ids(false); },
                          .varied = [&](unsigned /*run*/) { return with_ids(true); }});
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
    expect_relation(
        probe, {.circumstance = fmt::format("after a request with {}, the same request gets another answer",
                                            mistake.what),
                .usual = after(probe, other, observed),
                .varied = after(probe, mistake.request, observed),
                .first = first});
  }
}

// A buffer that only ever grows changes an answer once for each new record, so no experiment can be repeated.
// Three records in a row, with a steady model before each, take the place of that.
void ever_larger(ProbeContext& probe, RequestMaker& maker) {
  if (!maker.has_length() && !maker.has_rows()) probe.does_not_apply("the model's inputs have one size");
  const InferRequest small = maker.accepted({{1, 2}, {1, 0}, {}}).request;
  const auto ask_small = [&] { return Answers{ask_model(probe, small)}; };
  std::optional<NameSet> suspects;
  Comparison change;
  for (const std::int64_t size : {5, 7, 9}) {
    const Answers before = ask_small();
    maker.accepted({maker.has_length() ? Size{1, size} : Size{size, 0}, {0, size}});
    const Answers later = ask_small();
    change = compare_answers(before, later, Closeness::kRounding);
    std::erase_if(change.deviations,
                  [&](const auto& any) { return suspects && !suspects->contains(any.first); });
    for (unsigned turn = 0; turn < kRepeats && !change.deviations.empty(); ++turn) {
      for (const auto& [name, noise] : compare_answers(later, ask_small(), Closeness::kRounding).deviations)
        change.deviations.erase(name);
    }
    probe.applied(probe.rule());
    if (change.deviations.empty()) return;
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

ProbeContext::Script for_models(bool that_keep_state, Script script) {
  return [=](ProbeContext& probe) {
    if (probe.model().echo) probe.does_not_apply("an echo's answers are each compared with its inputs");
    if (probe.model().keeps_state() != that_keep_state)
      probe.does_not_apply(that_keep_state ? "the model is not known to keep state"
                                           : "the model keeps state");
    RequestMaker maker(probe);
    script(probe, maker);
  };
}

}  // namespace

void add_history_probes(Probes& probes) {
  const auto add = [&](const char* name, const std::vector<Wire>& wires, Script script) {
    probes.push_back({"infer.no-history", name, wires, for_models(false, script)});
    probes.push_back({"sequence.fresh-start", name, wires, for_models(true, script)});
  };
  // This one must be the first to send the model anything large.
  add("ever-larger", kOneFormEach, ever_larger);
  add("large-small-large", transport::kEveryForm, large_small_large);
  add("other-values", kOneFormEach, other_values);
  add("same-bytes", transport::kEveryForm, same_bytes);
  add("same-id", kOneFormEach, same_id);
  add("after-a-choice", kOneFormEach, after_a_choice);
  add("running-total", kOneFormEach, running_total);
  probes.push_back({.rule = "infer.no-history",
                    .name = "after-a-mistake",
                    .wires = kOneFormEach,
                    .script = for_models(false, after_a_mistake),
                    .sends_mistakes = true});
}

}  // namespace oipcheck::conformance
