#include "harness/runner/glob_index.h"

#include <fnmatch.h>
#include <gmock/gmock.h>

#include <random>

namespace oipcheck::harness {
namespace {

TEST(GlobIndex, FindsWhatTheCLibraryFinds) {
  std::mt19937 random(1);
  const auto word_from = [&](std::string_view letters) {
    std::string word(random() % 14, ' ');
    for (char& letter : word) letter = letters[random() % letters.size()];
    return word;
  };
  std::vector<std::string> patterns(300);
  for (std::string& pattern : patterns) pattern = word_from("aaaaaab/*?");
  const GlobIndex index(patterns);

  std::size_t matches = 0;
  for (int round = 0; round < 300; ++round) {
    const std::string text = word_from("aaaaaab/");
    std::vector<std::size_t> expected;
    for (std::size_t i = 0; i < patterns.size(); ++i) {
      if (fnmatch(patterns[i].c_str(), text.c_str(), 0) == 0) expected.push_back(i);
    }
    EXPECT_EQ(index.matching(text), expected) << text;
    matches += expected.size();
  }
  EXPECT_GT(matches, 1000);
}

}  // namespace
}  // namespace oipcheck::harness
