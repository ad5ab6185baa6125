#include "backends/models/test_batch.h"

#include "backends/memory/testing.h"
#include "backends/models/function_model.h"

namespace oipcheck::backends {
namespace {

using Answer = Result<ModelResponse>;

ModelSpec test_model(const ModelMemory& memory) {
  return {.max_batch_size = 1024,
          .inputs = {{.name = "ragged", .ragged = true}},
          .outputs = {{"x"}, {"text"}, {.name = "ragged", .dims = {kAnySize}, .ragged_source = "ragged"}},
          .sequence = SequenceSpec{.states = {{.output_name = "state"}}},
          .memory = memory};
}

// Keeps one request's buffers and answers.
struct TestCaller {
  std::vector<Buffer> buffers;
  std::vector<Answer> answers;

  Result<ModelRequest> prepare(const TestRequest& request, Device& plain, Device& under_test) {
    ModelRequest prepared{.rows = request.inputs[0].shape[0], .requested_outputs = request.requested_outputs};
    for (const Tensor& input : request.inputs) {
      InputView& view = prepared.inputs.emplace_back(InputView{input.name, input.datatype, input.shape});
      const InputParts& parts = request.memory.inputs.of(input.name);
      OIP_ASSIGN(const std::vector<std::size_t> sizes, part_sizes(parts, input.bytes.size()));
      for (std::size_t i = 0; i < parts.size(); ++i) {
        OIP_ASSIGN(buffers.emplace_back(),
                   place_bytes(plain, input.bytes.substr(view.size_bytes(), sizes[i]), parts[i].location));
        view.buffers.push_back(buffers.back().view());
      }
    }
    prepared.allocate = [&](const BufferRequest& asked) {
      return under_test.allocate(request.memory.outputs.of(asked.name), asked.size_bytes);
    };
    prepared.respond = [this](Answer answer, bool final) {
      EXPECT_TRUE(final);
      answers.push_back(std::move(answer));
    };
    return prepared;
  }
};

void expect_own_tensors(const TestRequest& request, const ModelResponse& response, Device& plain) {
  std::size_t outputs = 0;
  for (const Tensor& input : request.inputs) {
    const bool is_state = input.name == "state";
    const auto& asked = request.requested_outputs;
    if (!is_state && !asked.empty() && std::ranges::count(asked, input.name) == 0) continue;
    const PlacedTensor& got = is_state ? response.states.at(0) : response.outputs.at(outputs++);
    EXPECT_EQ(got.buffer.view().location, request.memory.outputs.of(input.name));
    EXPECT_TRUE(*fetch(plain, got.view()) == input) << input.name << " has the wrong shape or bytes";
  }
  EXPECT_EQ(response.outputs.size(), outputs);
}

// Returns what the model must be given: the inputs of the requests that have not been refused, end to end.
void expect_joined(const TestBatch& batch, const std::vector<TestCaller>& callers,
                   const std::vector<Tensor>& got) {
  for (std::size_t input = 0; input < got.size(); ++input) {
    std::string joined;
    for (std::size_t i = 0; i < callers.size(); ++i) {
      if (callers[i].answers.empty()) joined += batch.requests[i].inputs[input].bytes;
    }
    EXPECT_TRUE(got[input].bytes == joined) << got[input].name << " was gathered wrongly";
  }
}

}  // namespace

TestRequest test_request(std::int64_t rows, std::size_t row_bytes, std::uint64_t seed) {
  const auto bytes = [&](const char* name, std::size_t width) {
    return Tensor{
        name, DataType::kUint8, {rows, static_cast<std::int64_t>(width)}, noise(rows * width, seed + *name)};
  };
  Tensor text{"text", DataType::kBytes, {rows}};
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::string element = noise((seed + row) % 5, seed);
    store(static_cast<std::uint32_t>(element.size()), text.bytes);
    text.bytes += element;
  }
  return {{bytes("x", row_bytes), text, bytes("ragged", seed % 4), bytes("state", 3)}};
}

TestBatch mixed_batch(Location other_gpu, CopyOptions options, std::size_t pool_bytes) {
  TestBatch batch{{kGpu, kGpu, kGpu, options}, pool_bytes};
  for (const Location location : {kCpu, kCpu, kPinned, kGpu, other_gpu}) {
    const std::size_t index = batch.requests.size();
    TestRequest& request = batch.requests.emplace_back(test_request(1 + (index == 1), 21, index));
    request.memory.inputs = {{{location}}, {{"x", {{location}, {kCpu}, {location}}}}};
    request.memory.outputs = {location};
  }
  return batch;
}

std::vector<CopyOptions> all_copy_options(std::size_t chunk_bytes) {
  std::vector<CopyOptions> all;
  for (const Strategy strategy : {Strategy::kTuned, Strategy::kBaseline}) {
    for (const Completion completion : {Completion::kStream, Completion::kEvent}) {
      for (const HostCopies host_copies : {HostCopies::kAtOnce, HostCopies::kOnStream})
        all.push_back({strategy, completion, host_copies, chunk_bytes});
    }
  }
  return all;
}

std::vector<std::string> run_and_check(const TestBatch& batch, Device& plain, Device& under_test,
                                       const ModelRunner& runner) {
  std::vector<TestCaller> callers(batch.requests.size());
  std::vector<ModelRequest> requests;
  requests.reserve(callers.size());
  for (std::size_t i = 0; i < callers.size(); ++i)
    requests.push_back(*callers[i].prepare(batch.requests[i], plain, under_test));

  const auto identity = [&](const ModelSpec& /*spec*/, std::vector<Tensor> inputs) {
    expect_joined(batch, callers, inputs);
    return inputs;
  };
  runner([&] {
    PinnedPool pool(under_test, batch.pool_bytes);
    make_function_model(test_model(batch.memory), identity, {under_test, under_test, under_test, pool})
        ->execute(std::move(requests));
  });

  std::vector<std::string> errors;
  for (std::size_t i = 0; i < callers.size(); ++i) {
    SCOPED_TRACE(fmt::format("request {}", i));
    EXPECT_EQ(callers[i].answers.size(), 1);
    const Answer& answer = callers[i].answers.at(0);
    if (answer.ok()) {
      expect_own_tensors(batch.requests[i], *answer, plain);
    } else {
      errors.push_back(answer.status().message());
    }
  }
  return errors;
}

}  // namespace oipcheck::backends
