#include "backends/memory/host_copier.h"

#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

// The pieces change places, and their ends fall on both sides of a thread's slice of 256 KiB.
void expect_pieces_reversed(HostCopier& copier, std::uint64_t seed) {
  const std::vector<std::size_t> sizes{1, 262'143, 262'144, 262'145, 7, 900'001};
  const std::string source = noise(1'686'441, seed);
  std::string target(source.size(), '.');
  std::string right;
  std::vector<Copy> copies;
  for (const std::size_t size : sizes) {
    const std::size_t from = source.size() - right.size() - size;
    copies.push_back(
        {view_of(source).subview(from, size), writable_view_of(target).subview(right.size(), size)});
    right.append(source, from, size);
  }
  copier.copy(copies);
  EXPECT_TRUE(target == right);
}

TEST(HostCopier, NeedsNoHelper) {
  HostCopier copier(0);
  expect_pieces_reversed(copier, 0);
}

TEST(HostCopier, ServesSeveralCallersAtOnce) {
  HostCopier copier(3);
  std::vector<std::jthread> callers;
  callers.reserve(3);
  for (std::uint64_t caller = 0; caller < 3; ++caller) {
    callers.emplace_back([&copier, caller] {
      for (std::uint64_t round = 0; round < 3; ++round) expect_pieces_reversed(copier, caller * 3 + round);
    });
  }
}

}  // namespace
}  // namespace oipcheck::backends
