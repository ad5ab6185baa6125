#pragma once

// The source of all chance in `explore`. The same seed gives the same throws on every machine, which the
// standard distributions do not promise.

#include <random>
#include <string_view>

namespace oipcheck::harness {

class Dice {
 public:
  explicit Dice(std::string_view seed) {
    std::seed_seq sequence(seed.begin(), seed.end());
    random_.seed(sequence);
  }

  std::uint64_t any() { return random_(); }
  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <typename Range>
  auto pick(const Range& choices) {
    return std::data(choices)[below(std::size(choices))];
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace oipcheck::harness
