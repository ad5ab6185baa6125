#pragma once

#include "conformance/checks/finding.h"

namespace oipcheck::conformance {

// The rules that some replies were held against, and those that they broke.
struct Judgement {
  RuleSet checked;
  Findings findings;  // grade() settles their severity.

  // A rule is reported once, for its first breach.
  void add(RuleId rule, Finding finding, const transport::Reply& proof);

  void applied(RuleId rule) { checked.set(index_of(*rule)); }
  bool broke(RuleId rule) const { return std::ranges::count(findings, &*rule, &Finding::rule) > 0; }
  void merge(Judgement other);
};

struct Grading {
  bool strict = false;  // Every warning fails.
  bool binary_advertised = false;
  bool extension_advertised = true;  // Any other that the findings are about.
};

// On rest-binary nothing fails unless the extension is advertised, since only clients that use it are
// affected.
void grade(Findings& findings, Wire wire, const Grading& grading);

}  // namespace oipcheck::conformance
