#include "harness/reports/saved_failures.h"

#include <sstream>

#include "backends/system/whole_file.h"
#include "fixtures/format/writer.h"

namespace oipcheck {
namespace {

constexpr std::size_t kMaxNameBytes = 150;

// Nothing in it means anything to a shell or a file system.
std::string stem_of(const std::string& id) {
  std::string stem;
  for (const char letter : id.substr(0, kMaxNameBytes)) {
    const bool kept = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
                      (letter == '.' && !stem.empty());
    if (kept || (!stem.empty() && stem.back() != '-')) stem += kept ? letter : '-';
  }
  return stem;
}

std::string comment_on(const Finding& finding) {
  constexpr std::size_t kMaxLines = 3;
  std::istringstream lines(
      finding.rule == nullptr ? finding.message : fmt::format("{}: {}", finding.rule->id, finding.message));
  std::string comment;
  std::string line;
  for (std::size_t i = 0; i < kMaxLines && std::getline(lines, line); ++i)
    comment += fmt::format("# {}\n", excerpt(line, 300));
  return comment;
}

}  // namespace

Status save_failures(const Saving& saving, const Secrets& secrets, CaseResult& result) {
  const auto fails = [](const Finding& finding) { return finding.severity == Severity::kFailure; };
  for (std::size_t i = 0; i < result.failures.size(); ++i) {
    // One for each finding, or else one for all.
    const auto own =
        result.failures.size() > 1 ? std::span(result.findings).subspan(i, 1) : std::span(result.findings);
    const auto finding = std::ranges::find_if(own, fails);
    if (finding == own.end()) continue;
    Case& scenario = result.failures[i];
    scenario.strict = scenario.strict || saving.strict;
    secrets.mask(scenario);
    ServerMetadata server = saving.server;
    for (std::string* text : {&server.name, &server.version}) secrets.mask(*text);
    const WrittenFixture fixture = write_fixture(scenario, result.id.substr(0, result.id.rfind('/')), server);
    for (const auto& [name, contents] : fixture.files)
      OIP_TRY(replace_file(saving.folder + "/" + name, contents));
    OIP_ASSIGN(const std::string path, add_file(saving.folder + "/" + stem_of(result.id), ".yaml",
                                                comment_on(*finding) + fixture.text));
    result.saved.push_back(printable(path));
  }
  return {};
}

}  // namespace oipcheck
