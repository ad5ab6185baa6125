#pragma once

#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace oipcheck::harness {

// Finds the patterns that match a text without trying them all. Each is filed under a short piece of its
// literal text, which few of the others have.
class GlobIndex {
 public:
  explicit GlobIndex(std::vector<std::string> patterns);

  // Their positions, in ascending order.
  std::vector<std::size_t> matching(const std::string& text) const;

 private:
  std::vector<std::string> patterns_;
  std::unordered_map<std::string, std::vector<std::size_t>> by_piece_;
  std::set<std::size_t> piece_sizes_;
};

}  // namespace oipcheck::harness
