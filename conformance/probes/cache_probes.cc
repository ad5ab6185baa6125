// That a server which remembers its answers does not take one request for another.
#include "conformance/probes/history.h"
#include "conformance/probes/tensor_edits.h"

namespace oipcheck::conformance {
namespace {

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
    tell_model(probe, fresh);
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

// Changes the last element of the last input: a number to one that `other` has, and a text in its last
// letter.
InferRequest with_another_end(InferRequest request, const InferRequest& other) {
  Tensor& input = request.inputs.back();
  Elements elements = elements_of(input);
  std::string& last = elements.back();
  if (input.datatype == DataType::kBytes) {
    if (!last.empty()) last.back() = last.back() == '7' ? '8' : '7';
  } else {
    const Elements others = elements_of(other.inputs.back());
    const auto another =
        std::ranges::find_if(others, [&](const std::string& element) { return element != last; });
    if (another != others.end()) last = *another;
  }
  set_elements(input, elements);
  return request;
}

// The same inputs in a request that a cache takes for another: with each row twice, or with the outputs
// named.
Answer second_opinion(ProbeContext& probe, RequestMaker& maker, InferRequest request, const Answer& first) {
  const std::optional<ConfigFacts>& config = probe.model().config;
  const bool doubles_rows =
      maker.has_rows() && config && config->max_rows >= 2 * request.inputs.front().shape[0];
  if (!doubles_rows) {
    request.outputs.clear();
    for (const Tensor& output : first.reply->response->outputs) request.outputs.push_back({output.name});
    return try_model(probe, request);
  }
  for (Tensor& input : request.inputs) {
    input.shape[0] *= 2;
    input.bytes += input.bytes;
  }
  Answer answer = try_model(probe, request);
  for (Tensor& output : answer.outputs) {
    const std::vector<Tensor> rows = rows_of(output);
    if (rows.size() < 2) continue;
    output.shape[0] /= 2;
    output.bytes.clear();
    for (const Tensor& row : std::span(rows).first(rows.size() / 2)) output.bytes += row.bytes;
  }
  return answer;
}

// A cache that has confused two requests goes on doing so. Each run therefore has new values, and its result
// is only whether the second request's answer stands up to a second opinion.
void expect_twin_harmless(ProbeContext& probe, RequestMaker& maker, Size size, std::string_view twin_name,
                          const std::function<InferRequest(const InferRequest&)>& twin_of) {
  const auto run_after = [&](bool its_twin) {
    const InferRequest observed = maker.make(size);
    tell_model(probe, twin_of(its_twin ? observed : maker.make(size)));
    Answer answer = try_model(probe, observed);
    if (!answer.is_usable()) return Answers();
    const Comparison comparison =
        compare_answers({second_opinion(probe, maker, observed, answer)}, {answer}, Closeness::kBatch);
    if (comparison.compared.empty()) return Answers();
    for (Tensor& output : answer.outputs) {
      const char is_right = comparison.deviations.contains(output.name) ? 0 : 1;
      output = {
          fmt::format("whether {} is as in another request", output.name), DataType::kBool, {1}, {is_right}};
    }
    return Answers{std::move(answer)};
  };
  expect_relation(probe, {.circumstance = fmt::format("after {}, a request gets another answer", twin_name),
                          .usual = [&](unsigned /*run*/) { return run_after(false); },
                          .varied = [&](unsigned /*run*/) { return run_after(true); }});
}

// A cache whose key leaves something out answers the second of two near twins as it did the first.
void near_twins(ProbeContext& probe, RequestMaker& maker) {
  Size size{.rows = 1, .length = 40};
  if (!maker.try_accepted(size)) size = {};
  const InferRequest observed = maker.accepted({size}).request;
  const InferRequest other = maker.accepted({size}).request;
  if (observed.inputs.back().bytes.empty()) probe.does_not_apply("the last input is empty");
  constexpr const char* kNearTwin = "a request that differs only at its end";
  expect_no_trace(probe, observed, other, with_another_end(observed, other), kNearTwin);
  expect_twin_harmless(probe, maker, size, kNearTwin,
                       [&](const InferRequest& request) { return with_another_end(request, other); });

  const std::vector<std::string>& versions = probe.model().metadata.versions;
  if (versions.size() < 2) return;
  for (const std::string& version : {versions.front(), versions.back()}) {
    expect_twin_harmless(probe, maker, size, "the same inputs for version " + cite(version),
                         [&](InferRequest request) {
                           request.version = version;
                           return request;
                         });
  }
}

}  // namespace

void add_cache_probes(Probes& probes) {
  add_history_script(probes, "same-bytes", kOneFormEach, same_bytes);
  add_history_script(probes, "same-id", kOneFormEach, same_id);
  add_history_script(probes, "near-twins", kOneFormEach, near_twins);
}

}  // namespace oipcheck::conformance
