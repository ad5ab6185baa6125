#include "harness/runner/glob_index.h"

#include <algorithm>

#include "fixtures/format/known_failures.h"

namespace oipcheck::harness {
namespace {

// Every text that the pattern matches has all of these. A pattern of nothing but wildcards has the empty one.
std::vector<std::string> pieces_of(std::string_view pattern) {
  constexpr std::size_t kPieceBytes = 8;
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start < pattern.size();) {
    const std::size_t end = std::min(pattern.find_first_of("*?", start), pattern.size());
    const std::size_t size = std::min(end - start, kPieceBytes);
    for (std::size_t at = start; size > 0 && at + size <= end; ++at)
      pieces.emplace_back(pattern.substr(at, size));
    start = end + 1;
  }
  if (pieces.empty()) pieces.emplace_back();
  return pieces;
}

}  // namespace

GlobIndex::GlobIndex(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {
  std::unordered_map<std::string, std::size_t> counts;
  for (const std::string& pattern : patterns_) {
    for (const std::string& piece : pieces_of(pattern)) ++counts[piece];
  }
  for (std::size_t position = 0; position < patterns_.size(); ++position) {
    const std::string rarest = std::ranges::min(pieces_of(patterns_[position]), {},
                                                [&](const std::string& piece) { return counts[piece]; });
    by_piece_[rarest].push_back(position);
    piece_sizes_.insert(rarest.size());
  }
}

std::vector<std::size_t> GlobIndex::matching(const std::string& text) const {
  std::set<std::size_t> candidates;
  for (const std::size_t size : piece_sizes_) {
    for (std::size_t at = 0; at + size <= text.size(); ++at) {
      const auto filed = by_piece_.find(text.substr(at, size));
      if (filed != by_piece_.end()) candidates.insert(filed->second.begin(), filed->second.end());
    }
  }
  std::vector<std::size_t> positions;
  for (const std::size_t position : candidates) {
    if (fixtures::glob_matches(patterns_[position], text)) positions.push_back(position);
  }
  return positions;
}

}  // namespace oipcheck::harness
