#include "harness/reports/terminal_report.h"

#include <array>
#include <iostream>
#include <map>

#include "backends/tensor/text.h"
#include "harness/reports/copies_text.h"
#include "harness/runner/coverage.h"

namespace oipcheck::harness {
namespace {

constexpr auto kProgressInterval = std::chrono::milliseconds(50);
constexpr auto kLoggedProgressInterval = std::chrono::seconds(10);

// These are in the order of Verdict.
constexpr std::array kLabels{"PASS", "FAIL", "SKIP", "KNOWN", "WARN", "N/A"};
constexpr std::array kAnsiColours{32, 31, 33, 33, 33, 39};

using Tally = std::map<std::string, std::size_t>;

void print_tally(std::ostream& out, std::string_view heading, const Tally& tally) {
  if (!tally.empty()) out << heading << ":\n";
  for (const auto& [reason, count] : tally) out << fmt::format("{:6}  {}\n", count, reason);
}

}  // namespace

void TerminalReport::add(const CaseResult& result) {
  ++done_count_;
  // What a probe finds is shown at the end, by rule.
  const bool failed = std::ranges::any_of(result.findings, [&](const conformance::Finding& finding) {
    return finding.severity == conformance::Severity::kFailure &&
           (finding.rule == nullptr || !result.file.empty());
  });
  if (failed || style_.verbose || style_.copies) {
    clear_progress();
    out_ << painted(kLabels.at(static_cast<std::size_t>(result.verdict)), result.verdict) << ' ' << result.id;
    const std::string note = failed ? place_of(result) : result.reason;
    if (!note.empty()) out_ << "      " << note;
    out_ << '\n';
    if (style_.copies) out_ << copies_text(result);
    if (failed) out_ << failure_details(result, flags_) << '\n';
    out_ << std::flush;
  }
  if (style_.progress) show_progress();
}

void TerminalReport::finish(const RunResult& run) {
  clear_progress();
  print_breaches(run);
  Tally skipped;
  Tally known;
  Tally not_checked;
  Tally caveats;
  for (const CaseResult& result : run.cases) {
    if (result.verdict == Verdict::kSkipped) ++skipped[result.reason];
    if (result.verdict == Verdict::kKnownFailure) ++known[result.reason];
    for (const std::string& key : result.not_checked) ++not_checked[key];
    for (const std::string& caveat : result.caveats) ++caveats[caveat];
  }
  print_tally(out_, "skipped", skipped);
  print_tally(out_, "not checked, since only the embedded mock shows it", not_checked);
  print_tally(out_, "caveats", caveats);
  print_tally(out_, count_of(run.count(Verdict::kKnownFailure), "known failure"), known);
  if (const auto hint = what_flags_would_add(run)) out_ << *hint << '\n';
  const std::size_t warned = run.count(Verdict::kWarned);
  if (warned > 0) out_ << count_of(warned, "case") << " with warnings\n";
  const std::size_t passed = run.count(Verdict::kPassed) + warned;
  const std::size_t failed = run.count(Verdict::kFailed);
  Verdict overall = passed > 0 ? Verdict::kPassed : Verdict::kSkipped;
  if (failed > 0 || run.error) overall = Verdict::kFailed;
  out_ << painted(
              fmt::format("{} passed, {} failed, {} skipped", passed, failed, run.count(Verdict::kSkipped)),
              overall)
       << '\n'
       << std::flush;
}

// A fixture's failures have been shown with their cases.
void TerminalReport::print_breaches(const RunResult& run) {
  for (const Breach& breach : breaches_of(run)) {
    const Verdict verdict = verdict_of(breach.severity());
    if (verdict == Verdict::kKnownFailure ||
        (verdict == Verdict::kFailed && !breach.sightings.front().result->file.empty()))
      continue;
    out_ << fmt::format("{} {}      {}\n{}\n",
                        painted(kLabels.at(static_cast<std::size_t>(verdict)), verdict), breach.rule->id,
                        extent_of(breach), breach_details(breach, flags_));
  }
}

std::string TerminalReport::painted(std::string_view text, Verdict verdict) const {
  if (!style_.colour) return std::string(text);
  return fmt::format("\x1b[1;{}m{}\x1b[0m", kAnsiColours.at(static_cast<std::size_t>(verdict)), text);
}

void TerminalReport::show_rows(std::int64_t done, std::int64_t all) {
  if (style_.progress) {
    show_progress(fmt::format(" {} of {} rows", done, all));
    if (done == all) clear_progress();
    return;
  }
  const auto now = std::chrono::steady_clock::now();
  if (now - progress_time_ < kLoggedProgressInterval) return;
  std::cerr << fmt::format("[{}/{}] {} of {} rows\n", done_count_, planned_count_, done, all);
  progress_time_ = now;
}

void TerminalReport::show_progress(std::string_view detail) {
  const auto now = std::chrono::steady_clock::now();
  if (progress_shown_ && now - progress_time_ < kProgressInterval) return;
  out_ << fmt::format("\r[{}/{}]{}\x1b[K\r", std::min(done_count_, planned_count_), planned_count_, detail)
       << std::flush;
  progress_shown_ = true;
  progress_time_ = now;
}

void TerminalReport::clear_progress() {
  if (std::exchange(progress_shown_, false)) out_ << "\r\x1b[K";
}

}  // namespace oipcheck::harness
