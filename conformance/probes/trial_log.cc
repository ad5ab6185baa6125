#include "conformance/probes/trial_log.h"

#include <set>

#include "backends/tensor/extensions.h"
#include "conformance/checks/check_reply.h"

namespace oipcheck {

void TrialLog::add(Exchange exchange, Reply reply) {
  if (!reply.succeeded()) exchange.expect = success_or_refusal();
  // Such a call depends on what the probe has set up on its own side.
  regular_ = regular_ && reply.asked.route && reply.sent.body.find(kRegionName) == std::string::npos;
  entries_.emplace_back(std::move(exchange), std::move(reply));
}

void TrialLog::explain(const Reply& proof, ExpectedReply expected) {
  const auto entry = std::find_if(entries_.rbegin(), entries_.rend(), [&](const auto& any) {
    return any.second.sent.url == proof.sent.url && any.second.sent.body == proof.sent.body;
  });
  if (entry != entries_.rend()) entry->first.expect = std::move(expected);
}

TrialLog::Retelling TrialLog::retell(const Findings& findings) const {
  constexpr std::size_t kMaxSteps = 8;
  std::set<std::string_view> untold;
  for (const Finding& finding : findings) untold.insert(finding.rule->id);
  Retelling retelling;
  for (const auto& [exchange, reply] : entries_) {
    if (untold.empty()) break;
    untold.erase(exchange.expect.rule);
    for (const Finding& finding : check_reply(reply).findings) untold.erase(finding.rule->id);
    retelling.steps.push_back({.exchanges = {exchange}});
    retelling.steps.back().exchanges.front().seen = {seen_of(reply)};
  }
  retelling.complete = regular_ && untold.empty() && retelling.steps.size() <= kMaxSteps;
  if (retelling.steps.size() > kMaxSteps)
    retelling.steps.erase(retelling.steps.begin(), retelling.steps.end() - kMaxSteps);
  return retelling;
}

}  // namespace oipcheck
