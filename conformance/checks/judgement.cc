#include "conformance/checks/judgement.h"

namespace oipcheck::conformance {

void Judgement::add(RuleId rule, Finding finding, const transport::Reply& proof) {
  applied(rule);
  if (broke(rule)) return;
  finding.rule = &*rule;
  finding.evidence = evidence_of(proof);
  findings.push_back(std::move(finding));
}

void Judgement::merge(Judgement other) {
  checked |= other.checked;
  for (Finding& finding : other.findings) {
    if (!broke(RuleId(*finding.rule))) findings.push_back(std::move(finding));
  }
}

void grade(Findings& findings, Wire wire, const Grading& grading) {
  for (Finding& finding : findings) {
    if (grading.strict && finding.severity == Severity::kWarning) finding.severity = Severity::kFailure;
    if (finding.rule == nullptr || grading.strict) continue;
    const bool binary = finding.rule->id.starts_with("binary.");
    const bool unadvertised =
        ((binary || traits_of(wire).is_extension) && !grading.binary_advertised) ||
        (finding.rule->level == Level::kExt && !binary && !grading.extension_advertised);
    if (finding.rule->level == Level::kShould || unadvertised) finding.severity = Severity::kWarning;
  }
}

}  // namespace oipcheck::conformance
