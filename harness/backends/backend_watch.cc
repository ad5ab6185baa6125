#include "harness/backends/backend_watch.h"

namespace oipcheck::harness {
namespace {

// Only a probe can check these rules.
constexpr auto kProbedRules = std::to_array<conformance::RuleId>(
    {"backend.repeatable", "backend.batched-equals-alone", "backend.no-history", "backend.output-subsets",
     "backend.split-inputs", "backend.survives-failures", "backend.memory-routes"});

// Only the stand-in for the CUDA runtime can check these.
constexpr auto kCudaRules = std::to_array<conformance::RuleId>(
    {"backend.cuda-finished", "backend.stream-order", "backend.cuda-calls", "backend.host-access",
     "backend.cuda-bounds", "backend.freed-in-use", "backend.waits-before-free", "backend.current-gpu",
     "backend.cuda-freed"});

// A breach of the second rule adds nothing to one of the first. A kernel's fault fails every later call of
// CUDA.
constexpr auto kCausesAndEffects = std::to_array<std::pair<conformance::RuleId, conformance::RuleId>>({
    {conformance::RuleId("backend.host-access"), conformance::RuleId("backend.no-crash")},
    {conformance::RuleId("backend.cuda-bounds"), conformance::RuleId("backend.lifecycle")},
    {conformance::RuleId("backend.freed-in-use"), conformance::RuleId("backend.lifecycle")},
    {conformance::RuleId("backend.current-gpu"), conformance::RuleId("backend.lifecycle")},
    {conformance::RuleId("backend.cuda-finished"), conformance::RuleId("backend.waits-before-free")},
});

}  // namespace

void BackendWatch::see(const backends::HostEvent& event) {
  using Kind = backends::HostEvent::Kind;
  if (event.kind == Kind::kEnter || event.kind == Kind::kLeave) {
    function_ = event.name;
    running_functions_ += event.kind == Kind::kEnter ? 1 : -1;
    executed_ = executed_ || event.name.ends_with("Execute");
  }
  if (event.kind == Kind::kCall) last_call_ = event.name;
  if (event.kind == Kind::kCall && event.name.starts_with("cuda")) called_cuda_ = true;
  if (event.kind == Kind::kKernel) running_kernel_ = event.name;
  if (event.kind == Kind::kNotSimulated && !not_simulated_) not_simulated_ = event.text;
  if (event.kind == Kind::kLog) last_log_ = event.text;
  if (event.kind == Kind::kBreach) add(conformance::RuleId(*conformance::find_rule(event.name)), event.text);
  if (event.kind == Kind::kUnsupported) unsupported_calls_.insert(event.name);
  if (event.kind == Kind::kSuspect) suspects_[event.name] = event;
}

void BackendWatch::add(conformance::RuleId rule, std::string message) {
  const auto has = [&](conformance::RuleId any) {
    return std::ranges::count(findings_, &*any, &conformance::Finding::rule) > 0;
  };
  const auto follows = [&](const auto& pair) { return has(pair.first) && rule == pair.second; };
  if (has(rule) || std::ranges::any_of(kCausesAndEffects, follows)) return;
  findings_.push_back({.message = std::move(message), .rule = &*rule});
}

void BackendWatch::add_ending(conformance::RuleId rule, const std::string& how) {
  if (!running_kernel_.empty() && !not_simulated_ && rule == conformance::RuleId("backend.no-hang"))
    not_simulated_ = fmt::format(
        "the time ran out while the kernel {} was being simulated; raise --timeout, or run it on a GPU, with "
        "--device cuda",
        running_kernel_);
  std::string message =
      fmt::format("the backend {} {} {}\nits last call was {}", how, inside_backend() ? "in" : "after",
                  function_, last_call_.empty() ? "none" : last_call_);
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
  if (not_simulated_) {
    result.findings.clear();
    result.checked_rules.reset();
    result.skip({*not_simulated_, conformance::Skip::Cause::kNoVerdict});
    return;
  }
  for (const auto& [name, suspect] : suspects_)
    add("backend.output-written", fmt::format("{}: see offset {}", suspect.text, suspect.offsets.front()));
  for (conformance::Finding& finding : findings_) finding.at = result.at;
  // The host's findings go first, as the likely cause of the others.
  result.findings.insert(result.findings.begin(), findings_.begin(), findings_.end());
  for (const conformance::Rule& rule : conformance::kRules) {
    if (!called_cuda_ && std::ranges::count(kCudaRules, conformance::RuleId(rule)) > 0) continue;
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
