// Sizes and offsets that do not fit 32 bits, on addresses that take no memory until they are touched.
#include <sys/mman.h>

#include "backends/batch/copy_plan.h"
#include "backends/batch/split.h"
#include "backends/memory/copy_kernel.h"
#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

constexpr std::size_t k4GiB = std::size_t{1} << 32;

Buffer sparse(std::size_t size, Location location) {
  void* const data =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw std::bad_alloc();
  return {{static_cast<char*>(data), size, location}, [=] { munmap(data, size); }};
}

TEST(Past4GiB, TheSplitFindsEachRow) {
  const Buffer memory = sparse(3 * (k4GiB + 2), kGpu);
  const std::vector<std::int64_t> rows{2, 1};
  const Split split = split_by_rows({"y", DataType::kInt16, {3, 2'147'483'649}, memory.view()}, rows);
  EXPECT_THAT(split.slices, testing::ElementsAre(testing::FieldsAre(0, 8'589'934'596),
                                                 testing::FieldsAre(8'589'934'596, 4'294'967'298)));
}

TEST(Past4GiB, ChunksCoverThePiece) {
  const Buffer from = sparse(k4GiB + 5, kGpu);
  const Buffer to = sparse(k4GiB + 5, kCpu);
  const Piece piece{0, from.view(), to.view()};
  const auto chunks = plan_transfers({&piece, 1}, Direction::kScatter, {.chunk_bytes = 1 << 22}, 1 << 28);
  ASSERT_EQ(chunks.size(), 1025);
  const Piece& last = chunks.back().pieces.at(0);
  EXPECT_EQ(last.from.data - from.view().data, k4GiB);
  EXPECT_EQ(last.to.data - to.view().data, k4GiB);
  EXPECT_EQ(last.to.size, 5);
}

TEST(Past4GiB, TheKernelsLastTilesLandInPlace) {
  const Buffer from = sparse(k4GiB + 3, kGpu);
  const Buffer to = sparse(k4GiB + 8, kGpu);
  std::ranges::copy(std::string_view("abc"), from.view().data + k4GiB);
  const CopyTable table = table_of(std::vector<Copy>{{from.view(), to.view().subview(0, k4GiB + 3)},
                                                     {view_of("de"), to.view().subview(k4GiB + 4, 2)}});
  ASSERT_EQ(table.tile_count(), k4GiB / kTileBytes + 2);
  for (unsigned thread = 0; thread < kKernelThreads; ++thread) {
    copy_tile(table, table.tile_count() - 2, thread);
    copy_tile(table, table.tile_count() - 1, thread);
  }
  EXPECT_EQ(to_hex({to.view().data + k4GiB - 1, 8}), "00 61 62 63 00 64 65 00");
}

}  // namespace
}  // namespace oipcheck::backends
