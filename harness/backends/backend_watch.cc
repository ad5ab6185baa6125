#include "harness/backends/backend_watch.h"

namespace oipcheck::harness {
namespace {

// Only a probe can check these rules.
constexpr auto kProbedRules = std::to_array<conformance::RuleId>(
    {"backend.repeatable", "backend.batched-equals-alone", "backend.no-history", "backend.output-subsets",
     "backend.split-inputs", "backend.survives-failures"});

}  // namespace

void BackendWatch::see(const backends::HostEvent& event) {
  using Kind = backends::HostEvent::Kind;
  if (event.kind == Kind::kEnter || event.kind == Kind::kLeave) {
    function_ = event.name;
    inside_ = event.kind == Kind::kEnter;
    executed_ = executed_ || event.name.ends_with("Execute");
  }
  if (event.kind == Kind::kCall) last_call_ = event.name;
  if (event.kind == Kind::kLog) last_log_ = event.text;
  if (event.kind == Kind::kBreach) add(conformance::RuleId(*conformance::find_rule(event.name)), event.text);
  if (event.kind == Kind::kUnsupported) unsupported_calls_.insert(event.name);
  if (event.kind == Kind::kSuspect) suspects_[event.name] = event;
}

void BackendWatch::add(conformance::RuleId rule, std::string message) {
  if (std::ranges::count(findings_, &*rule, &conformance::Finding::rule) == 0)
    findings_.push_back({.message = std::move(message), .rule = &*rule});
}

void BackendWatch::add_ending(conformance::RuleId rule, const std::string& how) {
  std::string message =
      fmt::format("the backend {} {} {}\nits last call was {}", how, inside_ ? "in" : "after", function_,
                  last_call_.empty() ? "none" : last_call_);
  if (!last_log_.empty()) message += "\nits last log line was " + cite(last_log_);
  add(rule, std::move(message));
}

void BackendWatch::keep_suspects_of(const BackendWatch& rerun) {
  for (auto& [name, suspect] : suspects_) {
    const auto again = rerun.suspects_.find(name);
    std::erase_if(suspect.offsets, [&](std::uint64_t offset) {
      return again == rerun.suspects_.end() || !std::ranges::binary_search(again->second.offsets, offset);
    });
  }
  std::erase_if(suspects_, [](const auto& entry) { return entry.second.offsets.empty(); });
}

void BackendWatch::report(CaseResult& result) {
  for (const auto& [name, suspect] : suspects_)
    add("backend.output-written", fmt::format("{}: see offset {}", suspect.text, suspect.offsets.front()));
  for (conformance::Finding& finding : findings_) finding.at = result.at;
  // The host's findings go first, as the likely cause of the others.
  result.findings.insert(result.findings.begin(), findings_.begin(), findings_.end());
  for (const conformance::Rule& rule : conformance::kRules) {
    if (executed_ && rule.scope == conformance::Scope::kBackend &&
        std::ranges::count(kProbedRules, conformance::RuleId(rule)) == 0)
      result.checked_rules.set(conformance::index_of(rule));
  }
  if (!unsupported_calls_.empty()) withhold_blame(result);
}

// Under Triton the call would have worked, so what the backend has done since may be the host's fault.
void BackendWatch::withhold_blame(CaseResult& result) const {
  const std::vector<std::string> calls(unsupported_calls_.begin(), unsupported_calls_.end());
  const std::string caveat =
      fmt::format("the backend called {}, which is unsupported in oipcheck", join(calls, ", "));
  result.caveats.insert(caveat);
  const auto breaks_a_must = [](const conformance::Finding& finding) {
    return finding.rule != nullptr && finding.rule->level == conformance::Level::kMust;
  };
  if (std::erase_if(result.findings, breaks_a_must) > 0) {
    result.checked_rules.reset();
    // What is left would turn the skip into a pass with warnings.
    std::erase_if(result.findings,
                  [](const conformance::Finding& finding) { return finding.rule != nullptr; });
    result.skip({caveat, conformance::Skip::Cause::kNoVerdict});
  }
  for (conformance::Finding& finding : result.findings) finding.message += "\n" + caveat;
}

}  // namespace oipcheck::harness
