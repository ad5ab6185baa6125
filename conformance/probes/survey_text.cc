#include "backends/tensor/text.h"
#include "conformance/probes/survey.h"

namespace oipcheck {
namespace {

std::string why_nothing_works(const Subject& subject) {
  const auto tried =
      std::ranges::find_if(subject.forms, [](const auto& form) { return form.second.was_sent(); });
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
  if (!subject.plain || subject.may_need_a_version)
    return fmt::format("{}: no inference is checked: {}", name, subject.why_no_plain.reason);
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
