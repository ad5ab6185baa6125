// Outputs as their highest classes.
#include <cmath>

#include "backends/tensor/element.h"
#include "backends/tensor/extensions.h"
#include "conformance/probes/probes.h"
#include "conformance/probes/repeatability.h"

namespace oipcheck::conformance {
namespace {

std::vector<double> values_of(const Tensor& tensor) {
  std::vector<double> values;
  for (ElementCursor cursor(tensor); !cursor.done();) {
    std::string text;
    append_element_text(tensor.datatype, cursor.next(), text);
    values.push_back(parse_number<double>(text).value_or(NAN));
  }
  return values;
}

bool can_be_classified(const Tensor& output) {
  const bool numeric =
      is_integer(output.datatype) || output.datatype == DataType::kFp32 || output.datatype == DataType::kFp64;
  return numeric && !output.shape.empty() && !output.bytes.empty() &&
         std::ranges::all_of(values_of(output), [](double value) { return std::isfinite(value); });
}

struct Classified {
  transport::Reply plain;
  Tensor scores;
  transport::Reply reply;
  Tensor classes;
  std::int64_t count;
};

// Without a configuration to tell, the first size may or may not be a batch's.
std::vector<Shape> shapes_allowed(const ModelUnderTest& tested, const Tensor& scores, std::int64_t count) {
  std::vector<Shape> shapes;
  if (!tested.config || tested.config->batched) shapes.push_back({scores.shape[0], count});
  if (!tested.config || !tested.config->batched) shapes.push_back({count});
  return shapes;
}

Classified classify(ProbeContext& probe) {
  InferRequest request = probe.plain();
  transport::Reply plain = probe.accept({.request = request, .if_refused = "infer.ok"});
  const auto scores = std::ranges::find_if(plain.response->outputs, can_be_classified);
  if (scores == plain.response->outputs.end())
    probe.does_not_apply("the model has no output of finite numbers");
  const bool unbatched = probe.model().config && !probe.model().config->batched;
  const auto classes =
      static_cast<std::int64_t>(*element_count(scores->shape)) / (unbatched ? 1 : scores->shape[0]);
  const std::int64_t count = std::min<std::int64_t>(classes, 2);
  request.outputs = {{scores->name, {{kClassCount, count}}}};

  const bool advertised = probe.model().advertises(kClassificationExtension);
  transport::Reply reply = advertised ? probe.send(request) : probe.send_unchecked(request);
  require_extension(probe, reply, kClassificationExtension);
  const Tensor* output = reply.response.ok() ? find_named(reply.response->outputs, scores->name) : nullptr;
  if (!advertised && (output == nullptr || output->datatype != DataType::kBytes))
    probe.skip(fmt::format("the server has no {}", kClassificationExtension));
  if (output == nullptr) probe.skip("the reply cannot be read, or lacks the output");
  const std::vector<Shape> allowed = shapes_allowed(probe.model(), *scores, count);
  probe.require(
      "class.shape", output->datatype == DataType::kBytes && std::ranges::count(allowed, output->shape) > 0,
      reply,
      fmt::format("{} classes of {} came as {} {}, not BYTES {}", count, cite(output->name),
                  name_of(output->datatype), format_shape(output->shape), format_shape(allowed.front())));
  return {plain, *scores, reply, *output, count};
}

struct Class {
  double value;
  std::size_t index;
};

std::optional<Class> parse_class(std::string_view text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view rest = text.substr(colon + 1);
  const auto value = parse_number<double>(text.substr(0, colon));
  const auto index = parse_number<std::size_t>(rest.substr(0, rest.find(':')));
  return value && index ? std::optional(Class{*value, *index}) : std::nullopt;
}

// Triton writes six decimals, and others may write six digits.
bool close(double written, double exact) {
  return std::abs(written - exact) <= 1e-5 * std::max(1.0, std::abs(exact));
}

void format(ProbeContext& probe) {
  const Classified found = classify(probe);
  const std::vector<double> scores = values_of(found.scores);
  const std::size_t width = scores.size() / (found.classes.shape.size() == 2 ? found.classes.shape[0] : 1);
  ElementCursor cursor(found.classes);
  for (std::span rest = scores; !rest.empty(); rest = rest.subspan(width)) {
    std::vector<double> ranked(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(width));
    std::ranges::sort(ranked, std::greater());
    std::vector<Class> earlier;
    for (std::int64_t place = 0; place < found.count; ++place) {
      const std::string_view text = cursor.next();
      const std::optional<Class> entry = parse_class(text);
      probe.require(probe.rule(), entry && entry->index < width, found.reply,
                    fmt::format("{} is not a value and an index below {}", cite(text), width));
      probe.require(
          probe.rule(),
          earlier.empty() || (entry->value <= earlier.back().value && entry->index != earlier.back().index),
          found.reply, fmt::format("{} follows a lower value, or the same index", cite(text)));
      earlier.push_back(*entry);
      if (close(entry->value, rest[entry->index]) && close(entry->value, ranked[place])) continue;
      if (outputs_that_repeat({found.scores.name}, probe, probe.plain(), found.plain).empty())
        probe.skip("the model is not deterministic");
      probe.fail(
          probe.rule(),
          {.message = fmt::format("{} is in place {}, but that index holds {} and that place is for {}",
                                  cite(text), place + 1, rest[entry->index], ranked[place])},
          found.reply);
    }
  }
}

}  // namespace

void add_classification_probes(Probes& probes) {
  probes.insert(probes.end(),
                {{"class.shape", "top-two", transport::kEveryForm, classify, true, kClassificationExtension},
                 {"class.format", "top-two", transport::kEveryForm, format, true, kClassificationExtension}});
}

}  // namespace oipcheck::conformance
