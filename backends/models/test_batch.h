#pragma once

#include <array>

#include "backends/memory/monitored_device.h"
#include "backends/memory/request_memory.h"
#include "backends/models/model_spec.h"
#include "backends/tensor/tensor.h"

// These test helpers send whole batches through the collector, a model and the responder, and check the
// results.
namespace oipcheck::backends {

// The model returns each input under its own name: "x" and "text" as outputs, "ragged" as a ragged output
// and "state" as the next state.
inline constexpr std::array<std::string_view, 4> kTestTensors{"x", "text", "ragged", "state"};

struct TestRequest {
  std::vector<Tensor> inputs;  // These are in the order of kTestTensors.
  RequestMemory memory;
  std::vector<std::string> requested_outputs;
};

struct TestBatch {
  ModelMemory memory;
  std::size_t pool_bytes = 0;
  std::vector<TestRequest> requests;
};

// Makes a request whose bytes depend on the seed. A row of "x" has `row_bytes`.
TestRequest test_request(std::int64_t rows, std::size_t row_bytes, std::uint64_t seed);

// Makes five requests that take every route, for a model on the first GPU.
TestBatch mixed_batch(Location other_gpu, CopyOptions options, std::size_t pool_bytes);

// Returns every combination of strategy, completion and host copies.
std::vector<CopyOptions> all_copy_options(std::size_t chunk_bytes);

// A runner is given the model's whole life to call, without the setting up and checking around it.
using ModelRunner = std::function<void(const std::function<void()>&)>;

// Runs the batch on a model whose memory and copies all come from `under_test`; `plain` sets the requests up
// and reads the responses. Fails the current test unless each request gets exactly one answer, which is an
// error or its own bytes. Returns the errors.
std::vector<std::string> run_and_check(
    const TestBatch& batch, Device& plain, Device& under_test,
    const ModelRunner& runner = [](const std::function<void()>& run) { run(); });

}  // namespace oipcheck::backends
