#pragma once

#include <map>

#include "backends/triton_host/host_control.h"
#include "harness/runner/results.h"

namespace oipcheck::harness {

// A BackendWatch turns the host's events during one run of a case into findings.
class BackendWatch {
 public:
  void see(const backends::HostEvent& event);

  bool inside_backend() const { return running_functions_ > 0; }
  bool saw_the_backend() const { return !function_.empty(); }
  // `how` is "hung", or how the process ended.
  void add_ending(conformance::RuleId rule, const std::string& how);

  // A byte that holds its poison may have been written with just that value. Only another run can tell.
  bool has_suspects() const { return !suspects_.empty() && !not_simulated_; }
  void keep_suspects_of(const BackendWatch& rerun);

  // The suspects that are left count as unwritten.
  void report(CaseResult& result);

 private:
  void add(conformance::RuleId rule, std::string message);
  void withhold_blame(CaseResult& result) const;

  conformance::Findings findings_;
  std::map<std::string, backends::HostEvent> suspects_;
  std::set<std::string> unsupported_calls_;
  std::string function_;  // This is the function that the backend entered last.
  int running_functions_ = 0;
  bool called_cuda_ = false;
  std::string running_kernel_;
  std::optional<std::string>
      not_simulated_;  // This is the first thing for which the backend needed a real GPU.
  bool executed_ = false;
  std::string last_call_;
  std::string last_log_;
};

}  // namespace oipcheck::harness
