// That an answer does not depend on the wire form, for plain values and for those that a form may spoil.
#include "backends/tensor/element.h"
#include "conformance/probes/agreement.h"
#include "conformance/probes/inputs.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/relation.h"
#include "conformance/probes/request_maker.h"
#include "conformance/probes/risky_inputs.h"
#include "fixtures/format/wire_support.h"

namespace oipcheck::conformance {
namespace {

using namespace std::string_literals;
using Texts = std::vector<std::string>;

// The texts of the elements that an input is to have. With none, it stays as it is.
using Values = std::function<Texts(const Tensor& input, const ModelUnderTest& model)>;

Texts fine_values(const Tensor& input, const ModelUnderTest& /*model*/) {
  if (is_float(input.datatype)) {
    Texts fractions;
    for (const double divisor : {3, 5, 7, 9, 11}) fractions.push_back(fmt::format("{}", 1 / divisor));
    return fractions;
  }
  if (input.datatype == DataType::kBytes) return {"déjà \"vu\" 😀"};
  return {};
}

Texts signs(const Tensor& input, const ModelUnderTest& model) {
  if (!takes_extreme_values(input, model)) return {};
  if (is_float(input.datatype)) return {"-0.25", "0.5"};
  if (input.datatype == DataType::kUint8) return {"200", "5"};
  if (is_integer(input.datatype)) return {"-3", "5"};
  return {};
}

// An input takes those that fit its datatype.
Values integers(const Texts& texts) {
  return [texts](const Tensor& input, const ModelUnderTest& model) {
    return is_integer(input.datatype) && takes_extreme_values(input, model) ? texts : Texts();
  };
}

Values floats(const Texts& texts) {
  return [texts](const Tensor& input, const ModelUnderTest& model) {
    return is_float(input.datatype) && takes_extreme_values(input, model) ? texts : Texts();
  };
}

Values strings(const Texts& texts) {
  return [texts](const Tensor& input, const ModelUnderTest& /*model*/) {
    return input.datatype == DataType::kBytes ? texts : Texts();
  };
}

// As many requests as it takes for each value to be sent, within a few. They are none if no input takes any.
std::vector<InferRequest> requests_with(const Values& values, InferRequest request,
                                        const ModelUnderTest& model) {
  constexpr std::size_t kMaxRequests = 6;

  std::vector<InferRequest> requests;
  for (bool needs_more = true; needs_more && requests.size() < kMaxRequests;) {
    needs_more = false;
    bool changed = false;
    for (Tensor& input : request.inputs) {
      Texts elements;
      for (const std::string& text : values(input, model)) {
        if (std::string element; parse_element(input.datatype, text, element).ok())
          elements.push_back(element);
      }
      const std::size_t count = *element_count(input.shape);
      if (elements.empty() || count == 0) continue;
      const std::size_t first = requests.size() * count;
      input.packed = false;
      input.bytes.clear();
      for (std::size_t i = 0; i < count; ++i) {
        // The last text is a short one.
        const bool is_full = input.datatype == DataType::kBytes && input.bytes.size() > kLargeBytes;
        input.bytes += is_full ? elements.back() : elements[(first + i) % elements.size()];
      }
      changed = true;
      if (first + count < elements.size()) needs_more = true;
    }
    if (changed) requests.push_back(request);
  }
  return requests;
}

// The first that works is the reference: one with little to convert, and never a mere extension.
constexpr std::array kByTrust{Wire::kGrpcRaw, Wire::kGrpcTyped, Wire::kRestJson, Wire::kRestBinary};

Wire reference_form(const ModelUnderTest& model) {
  return *std::ranges::find_if(kByTrust, [&](Wire wire) { return model.works(wire); });
}

std::string difference_from(Wire reference, Wire wire) {
  return fmt::format("{} gives another answer than {}", name_of(wire), name_of(reference));
}

InferRequest plain_of_a_model(ProbeContext& probe) {
  InferRequest request = probe.plain();
  if (probe.model().echo) probe.does_not_apply("an echo's forms are each compared with its inputs");
  return request;
}

void plain_agrees(ProbeContext& probe) {
  const InferRequest request = plain_of_a_model(probe);
  const Wire reference = reference_form(probe.model());
  if (reference == probe.wire()) probe.does_not_apply("the other forms are compared with this one");
  expect_agreement(probe, probe.rule(), {.request = request, .wire = reference, .if_refused = "infer.ok"},
                   {.request = request, .if_refused = "infer.ok"}, difference_from(reference, probe.wire()));
}

// The model may refuse the request. But what it takes on one form it must take on the other, unless that form
// may refuse it or cannot carry its outputs. Returns the refusal if it takes none.
std::optional<transport::Reply> expect_forms_agree(ProbeContext& probe, const InferRequest& request) {
  const Wire reference = reference_form(probe.model());
  const auto on_form = [&](Wire wire) -> Experiment {
    return [&probe, &request, wire](unsigned /*run*/) {
      transport::Reply reply = probe.send(ValidRequest{.request = request, .wire = wire});
      require_an_answer(probe, reply, "infer.ok");
      return Answers{answer_in("", std::move(reply))};
    };
  };
  const Answer own = on_form(probe.wire())(0).front();
  probe.skip_if_turned_away(request, *own.reply);
  const Answer expected = reference == probe.wire() ? own : on_form(reference)(0).front();
  if (reference != probe.wire()) probe.skip_if_turned_away(*expected.reply);
  const bool is_optional =
      is_large(request.inputs) ||
      fixtures::wire_support_for(request.inputs, probe.wire()).level != fixtures::WireSupport::Level::kExact;
  const bool json_cannot_say = encoding_of(probe.wire()) == Encoding::kJson &&
                               fixtures::wire_support_for(expected.outputs, probe.wire()).level !=
                                   fixtures::WireSupport::Level::kExact;
  if (!own.reply->succeeded() && (!expected.reply->succeeded() || is_optional || json_cannot_say))
    return *own.reply;
  if (reference == probe.wire() || (!own.is_usable() && own.reply->succeeded())) return std::nullopt;
  if (json_cannot_say && std::ranges::count(expected.outputs, DataType::kBytes, &Tensor::datatype) > 0)
    return std::nullopt;

  Relation relation{difference_from(reference, probe.wire()), on_form(reference), on_form(probe.wire()),
                    Closeness::kLastBits};
  relation.first = {expected};
  if (!expected.is_usable()) {
    if (is_optional || expected.reply->succeeded()) return std::nullopt;
    relation = {difference_from(probe.wire(), reference),
                relation.varied,
                relation.usual,
                Closeness::kLastBits,
                1,
                {own}};
  }
  expect_relation(probe, relation);
  return std::nullopt;
}

void expect_all_agree(ProbeContext& probe, std::span<const InferRequest> requests, std::string_view what) {
  std::vector<transport::Reply> refusals;
  for (const InferRequest& request : requests) {
    if (std::optional<transport::Reply> refusal = expect_forms_agree(probe, request))
      refusals.push_back(*std::move(refusal));
  }
  if (refusals.size() < requests.size()) return;
  // That a model is choosy about its values is no news, but a crash is.
  if (refusals.front().code != Code::kInternal)
    probe.does_not_apply(fmt::format("the model takes no {}", what));
  probe.excuse(probe.wire(), what, refusals.front());
}

ProbeContext::Script values_agree(const Values& values) {
  return [values](ProbeContext& probe) {
    const std::vector<InferRequest> requests = requests_with(values, plain_of_a_model(probe), probe.model());
    if (requests.empty()) probe.does_not_apply("the model takes no input of this datatype");
    expect_all_agree(probe, requests, "other values");
  };
}

// Each length is sent only if the one before has shown that it will take no more than a few seconds.
void long_texts(ProbeContext& probe) {
  constexpr std::chrono::milliseconds kTimeToGoOn(200);
  const InferRequest plain = plain_of_a_model(probe);
  for (const std::size_t length : {300, 5000, 70'000}) {
    const std::vector<InferRequest> requests =
        requests_with(strings({std::string(length, 'x') + " end", "short"}), plain, probe.model());
    if (requests.empty()) probe.does_not_apply("the model takes no input of this datatype");
    const auto start = std::chrono::steady_clock::now();
    if (expect_forms_agree(probe, requests.front()) || std::chrono::steady_clock::now() - start > kTimeToGoOn)
      break;
  }
}

void no_rows(ProbeContext& probe) {
  InferRequest request = plain_of_a_model(probe);
  if (!RequestMaker(probe).has_rows())
    probe.does_not_apply("the model's inputs share no variable first axis");
  for (Tensor& input : request.inputs) {
    input.shape[0] = 0;
    input.bytes.clear();
  }
  expect_all_agree(probe, {&request, 1}, "empty batches");
}

// Its tensors fill several of the buffers in which a server reads and writes.
void large_tensors(ProbeContext& probe) {
  plain_of_a_model(probe);
  RequestMaker maker(probe);
  const std::optional<ConfigFacts>& config = probe.model().config;
  const std::int64_t most_rows = config && config->batched ? config->max_rows : INT64_MAX;
  // It grows by steps, so that a model for which this is much work is left in time.
  std::optional<Tried> largest;
  for (const std::int64_t size : {200, 1200, 8000, 20'000}) {
    const Size wanted = maker.has_length() ? Size{1, size} : Size{std::min(size / 4, most_rows), 0};
    std::optional<Tried> larger = maker.try_accepted(wanted);
    if (!larger) break;
    largest = std::move(larger);
    if (is_large(largest->request.inputs) || (!maker.has_length() && wanted.rows == most_rows)) break;
  }
  if (!largest ||
      largest->request.inputs.front().bytes.size() <= maker.usual().request.inputs.front().bytes.size())
    probe.does_not_apply("the model takes no larger tensors");
  expect_all_agree(probe, {&largest->request, 1}, "large tensors");
}

// Any form can show a number that JSON does not have, so this rule needs no second one.
void numbers_that_overflow(ProbeContext& probe) {
  const InferRequest plain = plain_of_a_model(probe);
  probe.send(plain);
  for (const char* value : {"3e38", "-3e38", "0", "60000"}) {
    for (const InferRequest& request : requests_with(floats({value}), plain, probe.model()))
      try_model(probe, request);
  }
}

}  // namespace

void add_consistency_probes(Probes& probes) {
  const std::vector<Wire> others(kByTrust.rbegin(), kByTrust.rend() - 1);
  const auto add = [&](const char* name, ProbeContext::Script script) {
    probes.push_back({.rule = "forms.agree",
                      .name = name,
                      .wires = others,
                      .script = std::move(script),
                      .presupposes = {"infer.no-history"}});
  };
  add("plain", plain_agrees);
  add("fine-values", values_agree(fine_values));
  add("signs", values_agree(signs));
  add("empty-text", values_agree(strings({"", "one word", "last", ""})));
  add("long-text", long_texts);
  add("nul-in-text", values_agree(strings({"a\0b c"s, "the end\0"s, "\0 the start"s})));
  add("unicode-text", values_agree(strings({"é e\u0301", "請求 書", "😀 \u2028\ufeff", "Ünï"})));
  add("escaped-text",
      values_agree(strings({" padded\t", "two\nlines\r\n", R"(back\slash\n "q")", "</a>&%41+"})));
  add("text-like-data", values_agree(strings({"0123", "1.50", "null", "aGk=", "[1,2]", "true"})));
  // A float cannot hold the second of these, and 32 bits cannot hold the fourth.
  add("large-integers",
      values_agree(integers({"127", "16777217", "2147483647", "4294967299", "32767", "9007199254740991"})));
  add("large-floats", values_agree(floats({"60000", "16777216", "1e20", "-3e30", "123456.789", "1e100"})));
  add("small-floats", values_agree(floats({"1e-7", "3e-20", "-2.5e-10", "1.2345678e-5"})));
  add("zeros", values_agree([](const Tensor& input, const ModelUnderTest& model) {
        return input.datatype == DataType::kBytes || may_set_the_work(input, model) ? Texts() : Texts{"0"};
      }));
  add("no-rows", no_rows);
  add("large-tensors", large_tensors);

  const Values beyond_doubles = integers({"9007199254740993", "9223372036854775807", "4611686018427387905"});
  probes.push_back(
      {"tensor.int64-exact", "beside-another-form", {Wire::kRestJson}, values_agree(beyond_doubles)});
  probes.push_back({"forms.agree",
                    "largest-integers",
                    {Wire::kRestBinary, Wire::kGrpcTyped},
                    values_agree(beyond_doubles)});
  probes.push_back({"tensor.json-finite", "overflow", {Wire::kRestJson}, numbers_that_overflow});
}

}  // namespace oipcheck::conformance
