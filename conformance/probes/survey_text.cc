#include "backends/tensor/text.h"
#include "conformance/probes/survey.h"

namespace oipcheck::conformance {
namespace {

std::string why_nothing_works(const ModelUnderTest& tested) {
  const auto tried =
      std::ranges::find_if(tested.forms, [](const auto& form) { return form.second.was_sent(); });
  if (tried == tested.forms.end()) return tested.forms.begin()->second.excuse;
  const transport::Reply& reply = tried->second.reply;
  if (tested.sample) return "the sample got " + describe(reply);
  return fmt::format(
      "a request made from its metadata got {}{}", describe(reply),
      reply.refused() && !reply.turned_away() ? "; pass --sample if it needs other inputs" : "");
}

std::string describe(const ModelUnderTest& tested) {
  const std::string name = fmt::format("model {}{}", cite(tested.name), tested.echo ? " (an echo)" : "");
  if (tested.is_decoupled()) return name + ": decoupled, so of inference only its streams are checked";
  if (!tested.plain || tested.may_need_a_version)
    return fmt::format("{}: no inference is checked: {}", name, tested.why_no_plain.reason);
  if (!tested.works_somewhere())
    return fmt::format("{}: no inference is checked: {}", name, why_nothing_works(tested));
  constexpr std::size_t kMaxInputsShown = 3;
  std::vector<std::string> inputs;
  for (const Tensor& input : tested.plain->inputs)
    inputs.push_back(
        fmt::format("{} {} {}", cite(input.name), name_of(input.datatype), format_shape(input.shape)));
  if (inputs.size() > kMaxInputsShown)
    inputs = {inputs.front(), fmt::format("and {} more", inputs.size() - 1)};
  if (tested.takes_any_tensors() && !tested.sample)
    return name + ": declares no inputs, so every kind is tried";
  return fmt::format("{}: inputs from {}: {}", name, tested.sample ? "the sample" : "its metadata",
                     join(inputs, ", "));
}

}  // namespace

std::vector<std::string> describe(const Survey& survey) {
  const std::string extensions = excerpt(join(survey.server.extensions, ", "), 400);
  std::vector<std::string> lines{fmt::format("server {}, version {}; extensions: {}",
                                             cite(survey.server.name), cite(survey.server.version),
                                             extensions.empty() ? "none" : extensions)};
  if (survey.server.name.empty() && survey.server.version.empty() && extensions.empty())
    lines = {"the server tells no name, version or extensions"};
  const auto any = [&](const auto& predicate) { return std::ranges::any_of(survey.models, predicate); };
  if (any([](const ModelUnderTest& tested) {
        return tested.forms.contains(Wire::kRestBinary) && tested.works_somewhere();
      })) {
    const bool work = any([](const ModelUnderTest& tested) { return tested.works(Wire::kRestBinary); });
    lines.push_back(fmt::format("binary tensors: {}advertised, and {}",
                                survey.binary_advertised ? "" : "not ", work ? "accepted" : "refused"));
    if (work && !survey.binary_advertised) lines.back() += "; faults in them only warn";
  }
  for (const ModelUnderTest& tested : survey.models) lines.push_back(describe(tested));
  return lines;
}

}  // namespace oipcheck::conformance
