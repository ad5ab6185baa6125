#include "harness/reports/failure_text.h"

#include <algorithm>
#include <cctype>

#include "backends/tensor/text.h"

namespace oipcheck {
namespace {

constexpr std::size_t kMaxFindingsShown = 20;

std::string replace_all(std::string_view text, char letter, std::string_view with) {
  std::string replaced;
  for (const char& next : text) replaced += next == letter ? with : std::string_view(&next, 1);
  return replaced;
}

std::string shell_word(std::string_view word) {
  const bool plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./:=,+@").find(static_cast<char>(letter)) != std::string_view::npos;
  });
  if (plain) return std::string(word);
  if (printable(word) == word) return "'" + replace_all(word, '\'', R"('\'')") + "'";
  // Within $'...' a shell reads printable()'s escapes back.
  return "$'" + printable(replace_all(replace_all(word, '\\', R"(\\)"), '\'', R"(\')")) + "'";
}

}  // namespace

std::string place_of(const CaseResult& result) {
  return format_place(result.file, result.findings.empty() ? result.at : result.findings.front().at);
}

std::string rerun_command(const CaseResult& result, const RerunFlags& flags) {
  std::vector<std::string> words{"oipcheck", "run"};
  std::string filter = result.id;
  if (!result.built_in) {
    words.push_back(result.file.starts_with('-') ? "./" + result.file : result.file);
    filter = "*" + result.id.substr(result.id.find('/', result.id.find('/') + 1) + 1);
  }
  words.insert(words.end(), {"--filter", filter});
  words.insert(words.end(), flags.begin(), flags.end());
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

std::string failure_details(const CaseResult& result, const RerunFlags& flags) {
  std::string text;
  const std::size_t shown = std::min(result.findings.size(), kMaxFindingsShown);
  for (std::size_t i = 0; i < shown; ++i) {
    const Finding& finding = result.findings[i];
    if (i > 0 && finding.at != result.findings[i - 1].at)
      text += fmt::format("  at {}\n", format_place(result.file, finding.at));
    text += fmt::format("  {}\n", replace_all(finding.message, '\n', "\n  "));
  }
  if (shown < result.findings.size()) text += fmt::format("  and {} more\n", result.findings.size() - shown);
  if (!result.wire.empty()) text += fmt::format("  rerun: {}\n", rerun_command(result, flags));
  return text;
}

}  // namespace oipcheck
