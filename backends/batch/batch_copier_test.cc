// What a batch costs in calls, and in which order they come.
#include "backends/batch/batch_copier.h"

#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

struct Layout {
  Location batched;
  std::vector<Location> requests;  // Taken in turn.
  std::size_t pieces = 256;
  std::size_t piece_bytes = 64;
  Direction direction = Direction::kScatter;
};

// Writes down the order of calls: a copy by its method's initial, a mark as "|", a wait as "W" or "E".
class TracingStream final : public Stream {
 public:
  explicit TracingStream(std::unique_ptr<Stream> inner) : inner_(std::move(inner)) {}

  Result<Mark> mark() override { return note('|').mark(); }
  Status wait() override { return note('W').wait(); }
  Status wait_for(Mark mark) override { return note('E').wait_for(mark); }

  std::string trace;

 private:
  Status start(CopyMethod method, std::span<const Copy> copies) override {
    return note(name_of(method).front()).submit(method, copies);
  }

  Stream& note(char call) {
    trace += call;
    return *inner_;
  }

  std::unique_ptr<Stream> inner_;
};

class Copier : public DeviceTest {
 protected:
  // Also checks the bytes.
  std::string trace(const Layout& layout, CopyOptions options = {},
                    std::size_t pool_bytes = kDefaultPinnedPoolBytes) {
    const bool scatter = layout.direction == Direction::kScatter;
    const std::size_t size = layout.piece_bytes;
    const std::string data = noise(layout.pieces * size);
    const Buffer whole =
        *place_bytes(*device, scatter ? data : std::string(data.size(), '.'), layout.batched);
    std::vector<Buffer> parts;
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < layout.pieces; ++i) {
      const std::string bytes = scatter ? std::string(size, '.') : data.substr(i * size, size);
      const View part =
          parts.emplace_back(*place_bytes(*device, bytes, layout.requests[i % layout.requests.size()]))
              .view();
      const View slot = whole.view().subview(i * size, size);
      pieces.push_back(scatter ? Piece{i, slot, part} : Piece{i, part, slot});
    }
    PinnedPool pool(*device, pool_bytes);
    TracingStream stream(device->create_stream());
    BatchCopier copier({stream, pool, options}, pieces.size());
    copier.start(pieces, layout.direction);
    copier.finish();
    std::string arrived;
    for (const Piece& piece : pieces) arrived += contents(*device, piece.to);
    EXPECT_TRUE(arrived == data);
    return stream.trace;
  }
};
OIP_RUN_ON_EVERY_DEVICE(Copier);

TEST_P(Copier, SmallPiecesCostAHandfulOfCallsOnEveryRoute) {
  const std::vector<Location> all{kCpu, kPinned, kGpu, last_gpu()};
  for (const Direction direction : {Direction::kScatter, Direction::kGather}) {
    for (const Location batched : all) {
      // At most two launches of 128 pieces, one copy to or from staging, and the wait.
      for (const Location requests : all) {
        EXPECT_LE(trace({batched, {requests}, 256, 64, direction}).size(), 4)
            << name_of(batched) << " and " << name_of(requests);
      }
      // At most two calls for each of four routes, and the wait.
      EXPECT_LE(trace({batched, all, 256, 64, direction}).size(), 9) << name_of(batched);
    }
  }
}

TEST_P(Copier, TheBaselineMakesOneCallForEachRequest) {
  const CopyOptions baseline{Strategy::kBaseline};
  EXPECT_EQ(trace({kGpu, {kGpu}}, baseline), std::string(256, 'd') + "W");
  EXPECT_EQ(trace({kGpu, {kPinned}}, baseline), std::string(256, 'd') + "W");
  EXPECT_EQ(trace({kGpu, {kCpu}}, baseline), "dW" + std::string(256, 'm'));
}

TEST_P(Copier, CompletesByEventIfAskedTo) {
  EXPECT_EQ(trace({kGpu, {kGpu}}), "kkW");
  EXPECT_EQ(trace({kGpu, {kGpu}}, {.completion = Completion::kEvent}), "kk|E");
}

// Six chunks. The host empties one while three more are on the bus.
TEST_P(Copier, ChunksOverlapTheBusAndTheHost) {
  EXPECT_EQ(trace({kGpu, {kCpu}, 4, 150}, {.chunk_bytes = 100}), "d|d|d|d|Emd|EmdEmEmEmWm");
}

// Four chunks of half the pool, so that each needs the block of the one before last.
TEST_P(Copier, ATensorLargerThanThePoolGoesThroughItInChunks) {
  EXPECT_EQ(trace({kGpu, {kCpu}, 1, 400}, {}, 200), "d|d|Emd|EmdEmWm");
  EXPECT_EQ(trace({kGpu, {kCpu}, 1, 400, Direction::kGather}, {}, 200), "md|md|Emd|EmdEW");
}

TEST_P(Copier, LargeHostCopiesUseThreads) {
  EXPECT_EQ(trace({kCpu, {kCpu}, 3, 700'001}), "t");
  EXPECT_EQ(trace({kGpu, {kCpu}, 3, 700'001}), "dWt");
}

}  // namespace
}  // namespace oipcheck::backends
