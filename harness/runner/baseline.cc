#include "harness/runner/baseline.h"

#include <re2/re2.h>

#include <cmath>

#include "backends/tensor/text.h"

namespace oipcheck::harness {
namespace {

// A tensor may get this much more wrong before it counts as a new failure.
constexpr double kErrorMargin = 1.1;

fixtures::KnownFailure entry_for(const CaseResult& result, const conformance::Finding& finding) {
  // A probe varies its requests, and how often it tries them. A fixture sends the same each time.
  const bool is_a_fixture = !result.file.empty();
  fixtures::KnownFailure entry{.pattern = replace_all(result.id, "*", "?"),
                               .reason = "in the baseline",
                               .contains = steady_pieces(finding.message, is_a_fixture)};
  if (finding.rule != nullptr) entry.rule = finding.rule->id;
  const conformance::TensorErrors* errors = finding.errors.get();
  if (!is_a_fixture || errors == nullptr) return entry;

  // The counts of a tensor stay the same however large they are.
  entry.contains = {finding.message.substr(0, finding.message.find('\n'))};
  const double limit = conformance::rounded_up(errors->largest * kErrorMargin);
  const std::optional<DataType> datatype = parse_datatype(finding.detail);
  if (datatype && is_float(*datatype) && errors->are_numbers && errors->incomparable == 0 &&
      std::isfinite(limit)) {
    entry.max_error = limit;
    return entry;
  }
  // One wrong label is as wrong as another, so the entry is held to the elements that differ.
  for (const conformance::ElementDifference& shown : finding.differences)
    entry.contains.push_back(
        fmt::format("{}  expected {}  got {}", shown.index, shown.expected, shown.actual));
  return entry;
}

}  // namespace

std::vector<std::string> steady_pieces(std::string_view message, bool keeps_small_numbers) {
  static const std::string kAlways =
      R"(, in \d+ of \d+ tries|\w+://\S+|[\d.]+(?:e[-+]?\d+)? ?(?:[mu]?s|seconds)\b|)"
      R"(\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b|\d+(?:[:.-]\d+){2,}\S*|)"
      R"(\w*(?:\d{5}|[[:xdigit:]]{8})\w*)";
  static const re2::RE2 kLongNumbers(kAlways);
  static const re2::RE2 kAllNumbers(kAlways + R"(|(HTTP \d+)|\b\d+\b(?: elements?\b(?: differs?)?)?)");
  const std::string_view line = message.substr(0, message.find('\n'));
  const re2::RE2& changing = keeps_small_numbers ? kLongNumbers : kAllNumbers;

  std::vector<std::string> pieces;
  const auto add = [&](std::string_view piece) {
    constexpr std::size_t kLeastBytes = 4;
    if (trim(piece).size() >= kLeastBytes) pieces.emplace_back(trim(piece));
  };
  std::size_t piece_start = 0;
  std::size_t searched = 0;
  std::array<re2::StringPiece, 2> found;
  while (changing.Match(line, searched, line.size(), re2::RE2::UNANCHORED, found.data(), found.size())) {
    const std::size_t start = found[0].data() - line.data();
    searched = start + found[0].size();
    if (const bool is_a_status = !found[1].empty(); is_a_status) continue;
    add(line.substr(piece_start, start - piece_start));
    piece_start = searched;
  }
  add(line.substr(piece_start));
  return pieces;
}

void Baseline::add(const CaseResult& result) {
  if (result.verdict == Verdict::kSkipped || result.verdict == Verdict::kInapplicable) return;
  judged_ids_.push_back(result.id);
  CaseResult covered{
      .id = result.id, .file = result.file, .verdict = result.verdict, .findings = result.findings};
  earlier_.apply(covered, /*finds_stale=*/false);
  for (const conformance::Finding& finding : covered.findings) {
    // To excuse a missing snapshot would be to leave the outputs unchecked for good.
    if (finding.severity != conformance::Severity::kFailure ||
        finding.symptom == conformance::Symptom::kNoSnapshot)
      continue;
    fixtures::KnownFailure entry = entry_for(result, finding);
    if (added_.empty() || added_.back() != entry) added_.push_back(std::move(entry));
  }
}

std::vector<fixtures::KnownFailure> Baseline::entries(const CaseIds& ids) const {
  std::vector<fixtures::KnownFailure> all = earlier_.entries_to_keep(judged_ids_, ids);
  all.insert(all.end(), added_.begin(), added_.end());
  return all;
}

std::vector<fixtures::KnownFailure> Baseline::dropped_entries(const CaseIds& ids) const {
  const std::vector<fixtures::KnownFailure> kept = earlier_.entries_to_keep(judged_ids_, ids);
  std::vector<fixtures::KnownFailure> dropped;
  // Both lists are in the file's order.
  auto next_kept = kept.begin();
  for (const fixtures::KnownFailure& entry : earlier_.entries()) {
    if (next_kept != kept.end() && *next_kept == entry) {
      ++next_kept;
    } else {
      dropped.push_back(entry);
    }
  }
  return dropped;
}

}  // namespace oipcheck::harness
