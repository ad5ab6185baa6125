#include "backends/batch/output_responder.h"

#include <list>

#include "backends/memory/monitored_device.h"
#include "backends/memory/testing.h"

namespace oipcheck::backends {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ModelRequest request_for(Device& device, std::int64_t rows, Location granted = kCpu,
                         std::vector<std::string> outputs = {}) {
  return {.rows = rows,
          .requested_outputs = std::move(outputs),
          .allocate = [&device, granted](const BufferRequest& buffer) {
            return device.allocate(granted, buffer.size_bytes);
          }};
}

// Each response as "NAME[SHAPE] HEX; ...", states last, or its error.
std::vector<std::string> finish(Device& device, OutputResponder& responder) {
  std::vector<std::string> texts;
  for (const Result<ModelResponse>& response : std::move(responder).finish()) {
    std::vector<std::string> parts;
    const auto add = [&](const std::vector<PlacedTensor>& tensors) {
      for (const PlacedTensor& tensor : tensors) {
        parts.push_back(tensor.name + format_shape(tensor.shape) + " " +
                        to_hex(fetch(device, tensor.view())->bytes));
      }
    };
    if (response.ok()) {
      add(response->outputs);
      add(response->states);
    }
    texts.push_back(response.ok() ? join(parts, "; ") : "error: " + response.status().message());
  }
  return texts;
}

// Everything that a responder needs, in an order that is safe to destroy.
struct Rig {
  explicit Rig(Device& inner, std::size_t pool_bytes = 1024)
      : plain(inner), watched(inner), pool(inner, pool_bytes) {}

  TensorView tensor(const std::string& name, Shape shape, std::string_view digits, Location location = kGpu,
                    DataType datatype = DataType::kUint8) {
    return tensors.emplace_back(*place(plain, {name, datatype, std::move(shape), hex(digits)}, location))
        .view();
  }
  void add(std::int64_t rows, Location granted = kCpu, std::vector<std::string> outputs = {}) {
    requests.push_back(request_for(watched, rows, granted, std::move(outputs)));
  }
  OutputResponder& start(bool batched = true) {
    return responder.emplace(requests, batched, CopyContext{*stream, pool, options});
  }
  std::vector<std::string> results() { return finish(plain, responder.value()); }

  Device& plain;
  MonitoredDevice watched;
  PinnedPool pool;
  CopyOptions options;
  std::unique_ptr<Stream> stream = watched.create_stream();
  std::list<PlacedTensor> tensors;
  std::vector<ModelRequest> requests;
  std::optional<OutputResponder> responder;
};

class Responder : public DeviceTest {};
OIP_RUN_ON_EVERY_DEVICE(Responder);

TEST_P(Responder, SplitsOnEveryRouteWithAnyPool) {
  for (const Location source : {kCpu, kPinned, kGpu}) {
    for (const std::size_t pool_bytes : {0, 3, 1024}) {
      Rig rig(*device, pool_bytes);
      rig.add(1, kGpu);
      rig.add(2, kCpu);
      rig.add(1, kCpu);
      rig.add(1, kPinned);
      rig.start().add_output(rig.tensor("y", {5, 2}, "0001 0203 0405 0607 0809", source));
      EXPECT_THAT(rig.results(),
                  ElementsAre("y[1,2] 00 01", "y[2,2] 02 03 04 05", "y[1,2] 06 07", "y[1,2] 08 09"));
    }
  }
}

TEST_P(Responder, MergesAdjacentCopiesOnly) {
  using enum CopyMethod;
  const std::vector<CopyRecord> tuned{{kKernel, kGpu, kPinned, 4, 2}, {kMemcpy, kPinned, kCpu, 4, 3}};
  const std::vector<CopyRecord> baseline{{kDma, kGpu, kPinned, 3},
                                         {kDma, kGpu, kPinned, 1},
                                         {kMemcpy, kPinned, kCpu, 1},
                                         {kMemcpy, kPinned, kCpu, 2},
                                         {kMemcpy, kPinned, kCpu, 1}};
  for (const Strategy strategy : {Strategy::kTuned, Strategy::kBaseline}) {
    Rig rig(*device);
    rig.options.strategy = strategy;
    rig.add(1);
    rig.add(2);
    rig.add(1, kCpu, {"other"});
    rig.add(1);
    rig.start().add_output(rig.tensor("y", {5}, "00 01 02 03 04"));
    EXPECT_THAT(rig.results(), ElementsAre("y[1] 00", "y[2] 01 02", "", "y[1] 04"));
    EXPECT_EQ(rig.watched.log().copies, rig.options.tuned() ? tuned : baseline);
  }
}

TEST_P(Responder, AsksForTheTensorsMemoryAndTakesWhatIsGranted) {
  Rig rig(*device);
  rig.add(1);
  rig.add(1);
  rig.requests[0].allocate = [&](const BufferRequest& asked) {
    EXPECT_EQ(asked.preferred, last_gpu());
    return device->allocate(kPinned, asked.size_bytes);
  };
  rig.requests[1].allocate = [&](const BufferRequest& asked) {
    return device->allocate(kCpu, asked.size_bytes - 1);
  };
  rig.start().add_output(rig.tensor("y", {2, 2}, "00 01 02 03", last_gpu()));
  EXPECT_THAT(rig.results(), ElementsAre("y[1,2] 00 01", HasSubstr("asked for 2 bytes and was granted 1")));
}

TEST_P(Responder, CountsTheRowsThatTheModelDidNot) {
  Rig rig(*device);
  rig.add(2);
  rig.add(1);
  rig.start().add_output(rig.tensor("y", {-1, 2}, "0001 0203 0405"));
  rig.responder->add_output(rig.tensor("none", {-1, 0}, ""));
  EXPECT_THAT(rig.results(), ElementsAre("y[2,2] 00 01 02 03; none[2,0] ", "y[1,2] 04 05; none[1,0] "));
}

// The model's own last copy, which fills its output, is still in the queue.
TEST_P(Responder, HostCopiesOnTheStreamComeAfterTheModelsWork) {
  for (const Location source : {kCpu, kPinned}) {
    for (const std::size_t pool_bytes : {0, 1024}) {
      for (const Location granted : {kCpu, kPinned, kGpu}) {
        Rig rig(*device, pool_bytes);
        rig.options.host_copies = HostCopies::kOnStream;
        rig.add(1, granted);
        rig.add(1, granted);
        const TensorView output = rig.tensor("y", {2}, "ff ff", source);
        const View unfilled = rig.tensors.back().buffer.view();
        EXPECT_THAT(rig.stream->copy(rig.tensor("result", {2}, "01 02").memory, unfilled), IsOk());
        rig.start().add_output(output);
        EXPECT_THAT(rig.results(), ElementsAre("y[1] 01", "y[1] 02"));
      }
    }
  }
}

TEST_P(Responder, StateGoesToEveryRequestWhateverItChose) {
  Rig rig(*device);
  rig.add(1, kGpu, {"y"});
  rig.add(1, kCpu, {"z"});
  rig.start().add_state(rig.tensor("s", {2}, "0a 0b"));
  rig.responder->add_output(rig.tensor("y", {2}, "01 02"));
  EXPECT_THAT(rig.results(), ElementsAre("y[1] 01; s[1] 0a", "s[1] 0b"));
}

TEST_P(Responder, SplitsBytesAtElementBoundaries) {
  Rig rig(*device);
  rig.add(2);
  rig.add(1, kGpu);
  rig.start().add_output(rig.tensor("y", {3}, "02000000 6162 00000000 01000000 63", kGpu, DataType::kBytes));
  EXPECT_THAT(rig.results(), ElementsAre("y[2] 02 00 00 00 61 62 00 00 00 00", "y[1] 01 00 00 00 63"));
}

TEST_P(Responder, CutsARaggedOutputByTheSourceInput) {
  Rig rig(*device);
  for (const Shape& shape : {Shape{1, 3}, Shape{1, 0}, Shape{2, 1}}) {
    rig.add(shape[0]);
    rig.requests.back().inputs = {{.name = "x", .shape = shape}};
  }
  rig.start().add_ragged_output(rig.tensor("y", {5}, "00 01 02 03 04"), {-1, -1}, "x");
  EXPECT_THAT(rig.results(), ElementsAre("y[1,3] 00 01 02", "y[1,0] ", "y[2,1] 03 04"));
}

TEST_P(Responder, AnUnbatchedOutputIsPassedWhole) {
  Rig rig(*device);
  rig.add(1);
  rig.start(false).add_output(rig.tensor("scalar", {}, "07"));
  rig.responder->add_output(rig.tensor("y", {3}, "01 02 03"));
  EXPECT_THAT(rig.results(), ElementsAre("scalar[] 07; y[3] 01 02 03"));
}

TEST_P(Responder, MissingRowsFailOnlyTheRequestsThatNeededThem) {
  Rig rig(*device);
  rig.add(1);
  rig.add(2);
  rig.add(1, kCpu, {"whole"});
  rig.start().add_output(rig.tensor("whole", {4}, "00 01 02 03"));
  rig.responder->add_output(rig.tensor("short", {2}, "0a 0b"));
  EXPECT_THAT(
      rig.results(),
      ElementsAre("whole[1] 00; short[1] 0a",
                  "error: output 'short': the model produced 2 rows, but the batch needs 4", "whole[1] 03"));
}

TEST_P(Responder, RefusesATensorThatCannotBeTrusted) {
  const std::vector<std::tuple<Shape, std::string, DataType, std::string>> tensors{
      {{3}, "00 01 02", DataType::kUint8, "produced 3 rows, but the batch needs 2"},
      {{3, 0}, "", DataType::kUint8, "produced 3 rows"},
      {{2, 2}, "00 01 02", DataType::kUint8, "needs 4 bytes, got 3"},
      {{}, "00", DataType::kUint8, "a scalar has no rows"},
      {{2}, "00000000 09000000 61", DataType::kBytes, "has length 9"}};
  for (const auto& [shape, digits, datatype, cause] : tensors) {
    Rig rig(*device);
    rig.add(1);
    rig.add(1);
    rig.start().add_state(rig.tensor("s", shape, digits, kGpu, datatype));
    EXPECT_THAT(rig.results(), ElementsAre(HasSubstr(cause), HasSubstr(cause)));
  }
}

// The audit after the test would report memory freed under a queued copy.
TEST_P(Responder, AnExceptionLeavesNoCopyPending) {
  Rig rig(*device);
  rig.add(1);
  rig.add(1, kCpu, {"z"});
  rig.requests[1].allocate = [](const BufferRequest&) -> Result<Buffer> {
    throw std::runtime_error("allocator");
  };
  rig.start().add_output(rig.tensor("y", {2}, "00 01"));
  EXPECT_THROW(rig.responder->add_output(rig.tensor("z", {2}, "02 03")), std::runtime_error);
}

}  // namespace
}  // namespace oipcheck::backends
