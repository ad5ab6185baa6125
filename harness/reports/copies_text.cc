#include "harness/reports/copies_text.h"

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

struct Total {
  backends::CopyRecord sum;
  std::size_t calls = 0;
};

std::vector<Total> totals_of(const std::vector<backends::CopyRecord>& copies) {
  std::vector<Total> totals;
  for (const backends::CopyRecord& copy : copies) {
    auto total = std::ranges::find_if(totals, [&](const Total& any) {
      return any.sum.method == copy.method && any.sum.from == copy.from && any.sum.to == copy.to;
    });
    if (total == totals.end()) total = totals.insert(total, Total{{copy.method, copy.from, copy.to, 0, 0}});
    ++total->calls;
    total->sum.pieces += copy.pieces;
    total->sum.size_bytes += copy.size_bytes;
  }
  return totals;
}

std::string path_text(std::size_t step, std::string_view path, const backends::DeviceLog& log) {
  if (log.copies.empty()) return "";
  std::string text = fmt::format("  step {} {}: {}, {}\n", step, path, count_of(log.copies.size(), "call"),
                                 count_of(log.waits, "wait"));
  for (const auto& [sum, calls] : totals_of(log.copies)) {
    const bool unstaged =
        sum.method == backends::CopyMethod::kDma && (sum.from == backends::kCpu || sum.to == backends::kCpu);
    text += fmt::format("    {:6} -> {:6}  {} x {}: {}, {}{}\n", name_of(sum.from), name_of(sum.to), calls,
                        name_of(sum.method), count_of(sum.pieces, "piece"), count_of(sum.size_bytes, "byte"),
                        unstaged ? "; slow, since the pinned pool had no room" : "");
  }
  return text;
}

}  // namespace

std::string copies_text(const CaseResult& result) {
  std::string text;
  std::size_t step = 0;
  for (const fixtures::PerPath<backends::DeviceLog>& calls : result.device_calls) {
    ++step;
    text += path_text(step, "inputs", calls.inputs) + path_text(step, "outputs", calls.outputs);
  }
  return text;
}

}  // namespace oipcheck::harness
