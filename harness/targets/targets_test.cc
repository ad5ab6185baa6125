#include <gmock/gmock.h>

#include "backends/memory/simulated_device.h"
#include "fixtures/format/testing.h"
#include "harness/targets/embedded_target.h"
#include "harness/targets/needs.h"

namespace oipcheck::harness {
namespace {

TEST(EmbeddedTarget, LetsARequestBeCancelledOnEveryFormWithGrpc) {
  const fixtures::Case scenario =
      fixtures::load_text(
          "cases: [{name: c, infer: {model: echo, inputs: [{name: x, datatype: INT8, "
          "shape: [1], data: [1]}]}}]")
          .cases.at(0);
  const auto target = make_embedded_target(backends::make_simulated_device(), std::chrono::hours(1));
  for (const Wire wire : {Wire::kDirect, Wire::kRestJson, Wire::kGrpcRaw}) {
    const Result<OpenResult> opening = target->open(scenario, wire);
    Session& session = *std::get<std::unique_ptr<Session>>(*opening);
    session.engine()->hold();
    std::optional<transport::PendingReply> pending;
    session.engine()->await_queued([&](std::function<void()> on_end) {
      pending.emplace(transport::start(session.endpoint(), scenario.steps[0].exchanges[0].request, {wire},
                                       std::move(on_end)));
    });
    pending->cancel();
    EXPECT_EQ(pending->get().outcome, transport::Outcome::kCancelled) << name_of(wire);
    session.engine()->release();
  }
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
}  // namespace oipcheck::harness
