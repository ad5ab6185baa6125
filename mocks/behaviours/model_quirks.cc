// What real models and busy servers do within the protocol, and what a check of relations could take for a
// fault. An echo has no such freedom, so the quirks of models concern only the built-in ones that compute
// something.
#include <atomic>
#include <cmath>
#include <random>

#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using Counter = std::shared_ptr<std::atomic<std::uint64_t>>;

Counter new_counter() { return std::make_shared<std::atomic<std::uint64_t>>(0); }

// Numbers with no pattern that a probe could fall in step with. They are the same in every run.
std::uint64_t draw(const Counter& counter) { return std::mt19937_64(++*counter)(); }

void scale_scores(InferResponse& response, double factor) {
  Tensor* scores = find_named(response.outputs, "SCORES");
  if (response.model != "row_softmax" || scores == nullptr || scores->datatype != DataType::kFp32) return;
  std::string scaled;
  for (ElementCursor cursor(*scores); !cursor.done();)
    store(static_cast<float>(load<float>(cursor.next()) * factor), scaled);
  scores->bytes = std::move(scaled);
}

Behaviour noisy_floats() {
  return {.name = "noisy-floats",
          .description = "The scores of row_softmax change from call to call, in their fifth digit.",
          .response = each_response([counter = new_counter()](InferResponse& response) {
            scale_scores(response, 1 + 1e-7 * static_cast<double>(draw(counter) % 256));
          })};
}

Behaviour sampling() {
  const Counter counter = new_counter();
  const auto sample_token = [counter](InferMessage& reply) {
    if (reply.model_name() != "unstack") return;
    const auto token = static_cast<char>(draw(counter) % 4);
    for (std::string& raw : *reply.mutable_raw_output_contents()) raw[0] = token;
    for (inference::InferTensor& output : *reply.mutable_outputs()) {
      if (output.contents().int_contents_size() > 0) output.mutable_contents()->set_int_contents(0, token);
    }
  };
  return {.name = "sampling-model",
          .description =
              "The responses of unstack are drawn at random, and so is one class in ten of row_softmax.",
          .response = each_response([counter](InferResponse& response) {
            Tensor* classes = find_named(response.outputs, "CLASS");
            if (response.model == "row_softmax" && classes != nullptr &&
                classes->datatype == DataType::kInt32 && !classes->bytes.empty() && draw(counter) % 10 == 0)
              classes->bytes[0] = static_cast<char>(draw(counter) % 3);
          }),
          .grpc = message_of<InferMessage>(Action::kInfer, sample_token)};
}

bool has_unwanted_value(const InferRequest& request, Wire /*wire*/) {
  constexpr auto kModels =
      std::to_array<std::string_view>({"add_sub", "accumulate", "unstack", "row_softmax"});
  if (std::ranges::count(kModels, request.model) == 0) return false;
  for (const Tensor& input : request.inputs) {
    const bool is_fp32 = input.datatype == DataType::kFp32;
    if (!is_fp32 && input.datatype != DataType::kInt32) continue;
    for (ElementCursor cursor(input); !cursor.done();) {
      const double value = is_fp32 ? double{load<float>(cursor.next())} : load<std::int32_t>(cursor.next());
      if (value <= 0 || value > 8) return true;
    }
  }
  return false;
}

// Calls `on_response` with the number of requests that are under way, and refuses those beyond `most`.
Behaviour counting_requests(Behaviour quirk, std::uint64_t most,
                            void (*on_response)(InferResponse&, std::uint64_t)) {
  const Counter under_way = new_counter();
  quirk.request = [under_way, most](const InferRequest& /*request*/, Wire /*wire*/) {
    return ++*under_way > most ? unavailable("the server is too busy") : Status();
  };
  quirk.response = [under_way, on_response](Result<InferResponse>& response, const InferRequest& /*request*/,
                                            Wire /*wire*/) {
    // A request that another behaviour has refused first was never counted.
    std::uint64_t count = *under_way;
    while (count > 0 && !under_way->compare_exchange_weak(count, count - 1)) {
    }
    if (response.ok()) on_response(*response, count);
  };
  return quirk;
}

void round_by_the_batch(InferResponse& response, std::uint64_t under_way) {
  if (response.outputs.empty() || response.outputs.front().shape.empty()) return;
  const std::uint64_t rows = response.outputs.front().shape[0] + under_way;
  scale_scores(response, 1 + 1e-6 * static_cast<double>(rows % 16));
}

void refuse_fancy_http(const RestCall& call, RestAnswer& answer) {
  if (find_header(call.headers, "Content-Encoding")) answer = rest_error(415, "no compression");
  if (find_header(call.headers, "Transfer-Encoding")) answer = rest_error(411, "no chunks");
}

}  // namespace

Behaviours model_quirks() {
  return {
      counting_requests(
          {"sheds-load", "While two requests are under way, any other gets 503 or UNAVAILABLE."}, 2,
          [](InferResponse& /*response*/, std::uint64_t /*under_way*/) {}),
      counting_requests({"batch-dependent-bits",
                         "The low bits of row_softmax's scores depend on the rows and the other callers."},
                        UINT64_MAX, round_by_the_batch),
      noisy_floats(),
      sampling(),
      {.name = "choosy-model",
       .description =
           "add_sub, accumulate, unstack and row_softmax refuse values that are not above 0 and at most 8.",
       .request = refuse_if(has_unwanted_value, "a value is out of range")},
      {.name = "plain-http",
       .description = "Compressed and chunked requests are refused.",
       .rest = refuse_fancy_http},
  };
}

}  // namespace oipcheck::mocks
