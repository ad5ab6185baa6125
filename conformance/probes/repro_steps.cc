#include "conformance/probes/repro_steps.h"

#include <set>

#include "backends/tensor/extensions.h"
#include "conformance/checks/check_reply.h"

namespace oipcheck::conformance {
namespace {

// What the probe makes of requests that meet, and of a call that depends on what it has set up on its own
// side, no expectation can say.
bool stands_alone(const Turn& turn, Wire wire) {
  if (turn.wire != wire || turn.step.streamed || turn.step.exchanges.size() > 1) return false;
  const transport::Reply& reply = turn.record.replies.front();
  return reply.asked.route && reply.sent.body.find(kRegionName) == std::string::npos;
}

}  // namespace

ReproSteps repro_steps(std::span<const Turn> record, Wire wire, const Findings& findings) {
  constexpr std::size_t kMaxSteps = 8;
  std::set<std::string_view> untold;
  for (const Finding& finding : findings) untold.insert(finding.rule->id);
  std::vector<fixtures::Step> steps;
  for (const Turn& turn : record) {
    if (untold.empty()) break;
    if (turn.wire != wire) continue;
    fixtures::Step& step = steps.emplace_back(turn.with_replies());
    for (std::size_t i = 0; i < turn.record.replies.size(); ++i) {
      const transport::Reply& reply = turn.record.replies[i];
      fixtures::ExpectedReply& expected = step.exchanges[i].expect;
      // The probe has gone on after this refusal, and so must the fixture.
      if (!reply.succeeded() && expected.rule.empty() && !expected.error)
        expected = fixtures::success_or_refusal();
      untold.erase(expected.rule);
      for (const Finding& finding : check_reply(reply).findings) untold.erase(finding.rule->id);
    }
  }
  const bool complete =
      untold.empty() && steps.size() <= kMaxSteps &&
      std::ranges::all_of(record, [&](const Turn& turn) { return stands_alone(turn, wire); });
  if (steps.size() > kMaxSteps) steps.erase(steps.begin(), steps.end() - kMaxSteps);
  return {std::move(steps), complete};
}

}  // namespace oipcheck::conformance
