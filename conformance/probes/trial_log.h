#pragma once

#include "conformance/checks/judgement.h"

namespace oipcheck {

// What a probe has sent and got, so that its failure can become a fixture's steps.
class TrialLog {
 public:
  void add(Exchange exchange, Reply reply);
  // For requests that are sent in a way which steps cannot repeat.
  void add_irregular() { regular_ = false; }
  // The probe has judged this reply as the expectation would.
  void explain(const Reply& proof, ExpectedReply expected);

  struct Retelling {
    std::vector<Step> steps;
    bool complete = false;  // As a fixture they make all of the findings.
  };
  Retelling retell(const Findings& findings) const;

 private:
  std::vector<std::pair<Exchange, Reply>> entries_;
  bool regular_ = true;
};

}  // namespace oipcheck
