#include "harness/reports/failure_text.h"

#include "backends/tensor/text.h"
#include "harness/reports/saved_failures.h"

namespace oipcheck::harness {
namespace {

constexpr std::size_t kMaxFindingsShown = 20;
constexpr std::size_t kMaxSymptomsShown = 6;

std::string indented(std::string_view text, std::string_view margin) {
  return fmt::format("{}{}\n", margin, replace_all(text, "\n", fmt::format("\n{}", margin)));
}

std::string saved_lines(const std::vector<std::string>& paths) {
  std::string text;
  for (const std::string& path : paths) text += fmt::format("  saved: {}\n", path);
  return text;
}

std::string exchange_text(const conformance::Finding& finding, const RerunFlags& flags,
                          std::string_view margin) {
  if (!finding.evidence) return "";
  std::string text;
  for (const std::string& line : finding.evidence->request) text += fmt::format("{}> {}\n", margin, line);
  for (const std::string& line : finding.evidence->reply) text += fmt::format("{}< {}\n", margin, line);
  if (const auto curl = curl_command(*finding.evidence, flags)) text += fmt::format("{}{}\n", margin, *curl);
  return text;
}

}  // namespace

std::string place_of(const CaseResult& result) {
  if (result.file.empty()) return "";
  if (result.findings.empty()) return fixtures::format_place(result.file, result.at);
  return fixtures::format_place(result.file, result.findings.front().at);
}

std::string failure_details(const CaseResult& result, const RerunFlags& flags) {
  std::string text;
  const std::size_t shown = std::min(result.findings.size(), kMaxFindingsShown);
  for (std::size_t i = 0; i < shown; ++i) {
    const conformance::Finding& finding = result.findings[i];
    if (i > 0 && finding.at != result.findings[i - 1].at)
      text += fmt::format("  at {}\n", fixtures::format_place(result.file, finding.at));
    if (finding.rule == nullptr) {
      text += indented(finding.message, "  ");
      // A fixture that `run` fails shows its own request and what it expects.
      if (!flags.command.empty()) text += exchange_text(finding, flags, "  ");
      continue;
    }
    text += indented(
        fmt::format("{} ({}{}): {}", finding.rule->id, name_of(finding.rule->level),
                    finding.severity == conformance::Severity::kKnown ? ", known" : "", finding.message),
        "  ");
    text += exchange_text(finding, flags, "    ");
  }
  if (shown < result.findings.size()) text += fmt::format("  and {} more\n", result.findings.size() - shown);
  text += saved_lines(saved_files(result.findings));
  if (!result.wire.empty()) text += fmt::format("  rerun: {}\n", rerun_command(result, flags));
  return text;
}

std::string extent_of(const Breach& breach) {
  std::vector<std::string> wires;
  for (const std::string_view wire : kWireNames) {
    if (std::ranges::any_of(breach.sightings,
                            [&](const Sighting& seen) { return seen.result->wire == wire; }))
      wires.emplace_back(wire);
  }
  return fmt::format("{}, in {} on {}", name_of(breach.rule->level),
                     count_of(breach.sightings.size(), "case"), join(wires, ", "));
}

std::string breach_details(const Breach& breach, const RerunFlags& flags) {
  const std::vector<Sighting> symptoms = breach.symptoms();
  const auto& [result, finding] = symptoms.front();
  std::string text = fmt::format("  {}\n  {}\n", breach.rule->statement, result->id);
  text += indented(finding->message, "    ") + exchange_text(*finding, flags, "    ");
  const std::size_t shown = std::min(symptoms.size(), kMaxSymptomsShown);
  for (const Sighting& other : std::span(symptoms).subspan(1, shown - 1))
    text += fmt::format("  {}\n    {}\n", other.result->id, first_line(other.finding->message));
  if (shown < symptoms.size())
    text += fmt::format("  and {} more; --json and --html list all\n", symptoms.size() - shown);
  conformance::Findings listed;
  for (const Sighting& seen : std::span(symptoms).first(shown))
    listed.push_back({.saved = seen.finding->saved});
  text += saved_lines(saved_files(listed));
  return text + fmt::format("  remedy: {}\n  source: {}\n  rerun: {}\n", breach.rule->remedy,
                            breach.rule->source, rerun_command(*result, flags));
}

}  // namespace oipcheck::harness
