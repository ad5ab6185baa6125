#include "harness/explore/symptom.h"

#include "conformance/checks/catalogue.h"

namespace oipcheck {
namespace {

// Which of these an answer breaks depends on the request, which shrinking changes.
constexpr auto kRulesOfTheAnswer =
    std::to_array<RuleId>({"echo.exact", "forms.agree", "infer.isolated", "tensor.int64-exact"});

bool mentions(const Finding& finding, std::string_view text) {
  return finding.message.find(text) != std::string::npos;
}

bool is_about_the_answer(const Finding& finding) {
  return finding.rule == nullptr || std::ranges::count(kRulesOfTheAnswer, RuleId(*finding.rule)) > 0;
}

}  // namespace

bool is_a_difference(const Finding& finding) {
  return is_about_the_answer(finding) && (mentions(finding, " differ") || mentions(finding, "  got "));
}

std::string kind_of_symptom(const Finding& finding) {
  if (!is_about_the_answer(finding)) return std::string(finding.rule->id);
  for (const char* phrase : {"device: ", "expected success", " differ", "  got ", "is missing",
                             "no complete reply", "was dropped"}) {
    if (mentions(finding, phrase)) return phrase;
  }
  return "other";
}

std::string signature_of_symptom(const Finding& finding, Wire wire) {
  std::string signature = fmt::format("{} {}", name_of(wire), kind_of_symptom(finding));
  for (const DataType datatype : kDataTypes) {
    if (mentions(finding, fmt::format(" {} ", name_of(datatype)))) signature += name_of(datatype);
  }
  if (!mentions(finding, "expected success")) return signature;
  // The server's own words, less the names and numbers in them.
  bool quoted = false;
  for (const char letter : finding.message.substr(finding.message.find("expected success"), 100)) {
    quoted = quoted != (letter == '\'');
    if (!quoted && std::isalpha(static_cast<unsigned char>(letter)) != 0) signature += letter;
  }
  return signature;
}

}  // namespace oipcheck
