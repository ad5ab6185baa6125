#include <gmock/gmock.h>

#include "harness/targets/needs.h"
#include "harness/targets/retries.h"

namespace oipcheck {
namespace {

using namespace std::chrono_literals;

// In milliseconds, for a server that always answers so.
std::vector<std::int64_t> pauses_for(Patience patience, int status, Headers headers = {}) {
  const Reply reply{.outcome = Outcome::kRefusal,
                    .status = status,
                    .headers = std::move(headers),
                    .asked = {Transport::kRest}};
  Retries retries(patience, 30s);
  std::vector<std::int64_t> pauses;
  while (const auto pause = retries.pause_after(reply)) pauses.push_back(pause->count());
  return pauses;
}

TEST(Retries, DoubleThePauseAndGiveUp) {
  EXPECT_THAT(pauses_for(Patience::kBrief, 503), testing::ElementsAre(20, 40, 80, 160, 320, 640));
  // 1,260 ms, and then six more of 640 to pass five seconds.
  EXPECT_EQ(pauses_for(Patience::kLong, 429).size(), 12);
}

TEST(Retries, ObeyRetryAfterWithinTheLimit) {
  EXPECT_THAT(pauses_for(Patience::kIfTold, 429, {{"retry-after", "12"}}),
              testing::ElementsAre(12'000, 12'000));
  EXPECT_THAT(pauses_for(Patience::kBrief, 429, {{"Retry-After", "31"}}), testing::IsEmpty());
  EXPECT_EQ(pauses_for(Patience::kIfTold, 503, {{"Retry-After", "Sun, 06 Nov 1994 08:49:37 GMT"}}).at(0), 20);
}

TEST(Retries, LeaveOtherRefusalsAlone) {
  EXPECT_THAT(pauses_for(Patience::kIfTold, 503), testing::IsEmpty());
  EXPECT_THAT(pauses_for(Patience::kLong, 413), testing::IsEmpty());
  EXPECT_THAT(pauses_for(Patience::kLong, 500, {{"Retry-After", "1"}}), testing::IsEmpty());
}

TEST(ServerChange, IsNotSeenInTheNameOfAModel) {
  const auto change_of = [](const char* path) {
    return change_made_by(RawRest{.method = "POST", .path = path});
  };
  EXPECT_EQ(change_of("/v2/models/repository/versions/load/infer"), ServerChange::kNone);
  EXPECT_EQ(change_of("/v2/repository/index"), ServerChange::kNone);
  EXPECT_EQ(change_of("/v2/Repository/models/m/%2575nload"), ServerChange::kModels);
  EXPECT_EQ(change_made_by(RawGrpc{.method = "SystemSharedMemoryStatus"}), ServerChange::kNone);
  EXPECT_EQ(change_made_by(RawGrpc{.method = "CudaSharedMemoryUnregister"}), ServerChange::kSharedMemory);
}

}  // namespace
}  // namespace oipcheck
