#pragma once

// The report on standard output. It shows failed cases as they come, and broken rules and a summary at the
// end.

#include <chrono>
#include <ostream>

#include "harness/reports/failure_text.h"

namespace oipcheck::harness {

struct TerminalStyle {
  bool colour = false;
  bool progress = false;
  bool verbose = false;  // Every case gets a line, and not only the failures.
  bool copies = false;   // Every case gets a line, with the copies that it made below.
};

class TerminalReport {
 public:
  TerminalReport(std::ostream& out, TerminalStyle style, RerunFlags flags, std::size_t planned_count)
      : out_(out), style_(style), flags_(std::move(flags)), planned_count_(planned_count) {}

  void add(const CaseResult& result);

  // Shows how far a data set has come. A log that is no terminal gets a line on standard error now and then.
  void show_rows(std::int64_t done, std::int64_t all);

  // The last line is "N passed, N failed, N skipped".
  void finish(const RunResult& run);

 private:
  std::string painted(std::string_view text, Verdict verdict) const;
  void print_breaches(const RunResult& run);
  void show_progress(std::string_view detail = "");
  void clear_progress();

  std::ostream& out_;
  TerminalStyle style_;
  RerunFlags flags_;
  std::size_t planned_count_;
  std::size_t done_count_ = 0;
  bool progress_shown_ = false;
  std::chrono::steady_clock::time_point progress_time_ = std::chrono::steady_clock::now();
};

}  // namespace oipcheck::harness
