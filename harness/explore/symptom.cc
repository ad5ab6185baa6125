#include "harness/explore/symptom.h"

#include <algorithm>

namespace oipcheck::harness {
namespace {

// Which of these an answer breaks depends on the request, which shrinking changes.
constexpr auto kRulesOfTheAnswer =
    std::to_array<conformance::RuleId>({"echo.exact", "forms.agree", "infer.isolated", "tensor.int64-exact"});

bool is_about_the_answer(const conformance::Finding& finding) {
  return finding.rule == nullptr ||
         std::ranges::count(kRulesOfTheAnswer, conformance::RuleId(*finding.rule)) > 0;
}

// A server's own words, less the names and numbers in them.
std::string gist_of(std::string_view error) {
  constexpr std::size_t kMaxBytes = 70;
  std::string gist;
  bool quoted = false;
  for (const char letter : error.substr(0, kMaxBytes)) {
    if (letter == '\'') quoted = !quoted;
    if (!quoted && std::isalpha(static_cast<unsigned char>(letter)) != 0) gist += letter;
  }
  return gist;
}

}  // namespace

bool is_a_difference(const conformance::Finding& finding) {
  return finding.symptom == conformance::Symptom::kElements ||
         finding.symptom == conformance::Symptom::kDeclaration;
}

std::string kind_of_symptom(const conformance::Finding& finding) {
  if (!is_about_the_answer(finding)) return std::string(finding.rule->id);
  return std::to_string(static_cast<int>(finding.symptom));
}

std::string signature_of_symptom(const conformance::Finding& finding, Wire wire) {
  std::string signature = fmt::format("{} {} ", name_of(wire), kind_of_symptom(finding));
  if (is_a_difference(finding)) signature += finding.detail;
  if (finding.symptom == conformance::Symptom::kRefusal) signature += gist_of(finding.detail);
  return signature;
}

}  // namespace oipcheck::harness
