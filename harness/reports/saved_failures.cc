#include "harness/reports/saved_failures.h"

#include "backends/system/whole_file.h"
#include "fixtures/format/writer.h"
#include "harness/reports/failure_text.h"

namespace oipcheck::harness {
namespace {

constexpr std::size_t kMaxNameBytes = 150;

// Nothing in the stem means anything to a shell or a file system.
std::string stem_of(const std::string& id) {
  std::string stem;
  for (const char letter : id.substr(0, kMaxNameBytes)) {
    const bool kept = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' ||
                      (letter == '.' && !stem.empty());
    if (kept) {
      stem += letter;
    } else if (!stem.empty() && stem.back() != '-') {
      stem += '-';
    }
  }
  return stem;
}

std::string comment_on(const conformance::Finding& finding) {
  const std::string rule = finding.rule == nullptr ? "" : fmt::format("{}: ", finding.rule->id);
  return fmt::format("# {}{}\n", rule, excerpt(first_line(finding.message), 300));
}

}  // namespace

Status save_failures(const Saving& saving, CaseResult& result) {
  const auto fails = [](const conformance::Finding& finding) {
    return finding.severity == conformance::Severity::kFailure;
  };
  for (std::size_t i = 0; i < result.failures.size(); ++i) {
    // There is one failure for each finding, or else one for them all.
    std::span own(result.findings);
    if (result.failures.size() > 1) own = own.subspan(i, 1);
    const auto finding = std::ranges::find_if(own, fails);
    if (finding == own.end()) continue;
    fixtures::Case& scenario = result.failures[i];
    scenario.strict = scenario.strict || saving.strict;
    const fixtures::WrittenFixture fixture =
        fixtures::write_fixture(scenario, result.id.substr(0, result.id.rfind('/')), saving.server);
    for (const auto& [name, contents] : fixture.files)
      OIP_TRY(replace_file(saving.folder + "/" + name, contents));
    OIP_ASSIGN(const std::string path, add_file(saving.folder + "/" + stem_of(result.id), ".yaml",
                                                comment_on(*finding) + fixture.text));
    for (conformance::Finding& each : own) each.saved = printable(path);
  }
  return {};
}

std::vector<std::string> saved_files(const conformance::Findings& findings) {
  std::vector<std::string> paths;
  for (const conformance::Finding& finding : findings) {
    if (!finding.saved.empty() && std::ranges::count(paths, finding.saved) == 0)
      paths.push_back(finding.saved);
  }
  return paths;
}

}  // namespace oipcheck::harness
