// Faults in what an inference reply says.
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <set>

#include "mocks/behaviours/behaviours.h"
#include "mocks/behaviours/hooks.h"

namespace oipcheck::mocks {
namespace {

using enum Action;

// A buffer that requests share. To make them overlap, one with an id waits a moment for company.
class SharedBuffer {
 public:
  void arrive() {
    const std::scoped_lock lock(mutex_);
    ++in_flight_;
    on_arrival_.notify_all();
  }

  void leave(Result<InferResponse>& response) {
    constexpr std::chrono::milliseconds kPatience(20);
    constexpr int kLonelyStreak = 13;  // Past it only one in so many waits, or a lone client would crawl.
    std::unique_lock lock(mutex_);
    if (response.ok() && !response->id.empty()) {
      if (left_behind_.empty() && (lonely_ < kLonelyStreak || lonely_ % kLonelyStreak == 0))
        on_arrival_.wait_for(lock, kPatience, [this] { return in_flight_ > 1; });
      lonely_ = in_flight_ > 1 ? 0 : lonely_ + 1;
      left_behind_.swap(response->outputs);
      if (response->outputs.empty()) response->outputs = left_behind_;
    }
    if (--in_flight_ == 0) left_behind_.clear();
  }

 private:
  std::mutex mutex_;
  std::condition_variable on_arrival_;
  int in_flight_ = 0;
  std::int64_t lonely_ = 0;
  std::vector<Tensor> left_behind_;
};

Behaviour crosses_answers() {
  const auto buffer = std::make_shared<SharedBuffer>();
  return {.name = "infer.isolated",
          .description = "Of requests with ids that overlap, each gets the outputs of the one before.",
          .request =
              [buffer](const InferRequest& /*request*/, Wire /*wire*/) {
                buffer->arrive();
                return Status();
              },
          .response = [buffer](Result<InferResponse>& response, const InferRequest& /*request*/,
                               Wire /*wire*/) { buffer->leave(response); }};
}

ResponseHook drops_last_output_if(bool requested) {
  return [requested](Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
    if (response.ok() && request.outputs.empty() != requested && response->outputs.size() > 1)
      response->outputs.pop_back();
  };
}

// These two take alphabetical order for the model's.
Status bind_inputs_by_position(InferRequest& request, Wire /*wire*/) {
  std::multiset<std::string> names;
  for (const Tensor& input : request.inputs) names.insert(input.name);
  for (Tensor& input : request.inputs) input.name = names.extract(names.begin()).value();
  return {};
}

void label_outputs_by_position(Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
  if (!response.ok() || response->outputs.size() != request.outputs.size()) return;
  std::ranges::sort(response->outputs, {}, &Tensor::name);
  for (std::size_t i = 0; i < request.outputs.size(); ++i)
    response->outputs[i].name = request.outputs[i].name;
}

// Applies `change` to each element of the outputs that have this datatype.
template <typename T>
void change_elements(InferResponse& response, DataType datatype, T (*change)(T)) {
  for (Tensor& output : response.outputs) {
    if (output.datatype != datatype) continue;
    std::string changed;
    for (ElementCursor cursor(output); !cursor.done();) store(change(load<T>(cursor.next())), changed);
    output.bytes = std::move(changed);
  }
}

void shorten_fp64(InferResponse& response) {
  constexpr std::uint64_t kBeyondFp32 = (std::uint64_t{1} << 29) - 1;
  change_elements<std::uint64_t>(response, DataType::kFp64,
                                 [](std::uint64_t bits) { return bits & ~kBeyondFp32; });
}

void round_int64_in_json(Result<InferResponse>& response, const InferRequest& /*request*/, Wire wire) {
  if (!response.ok() || wire != Wire::kRestJson) return;
  change_elements<std::int64_t>(*response, DataType::kInt64, [](std::int64_t value) {
    return value > std::int64_t{1} << 53 ? value & ~std::int64_t{1} : value;
  });
}

void shift_int32_in_bytes(Result<InferResponse>& response, const InferRequest& /*request*/, Wire wire) {
  if (!response.ok() || encoding_of(wire) != Encoding::kBytes) return;
  change_elements<std::int32_t>(*response, DataType::kInt32, [](std::int32_t value) { return value ^ 1; });
}

bool has_a_float_parameter(const InferRequest& request, Wire /*wire*/) {
  return std::ranges::any_of(request.parameters,
                             [](const auto& entry) { return std::holds_alternative<double>(entry.second); });
}

// A softmax that takes its exponentials as they come divides infinity by infinity.
void overflow_the_scores(Result<InferResponse>& response, const InferRequest& request, Wire /*wire*/) {
  constexpr float kLargestExponent = 88;
  if (!response.ok() || request.model != "row_softmax") return;
  for (ElementCursor cursor(request.inputs.front()); !cursor.done();) {
    if (load<float>(cursor.next()) > kLargestExponent)
      return change_elements<float>(*response, DataType::kFp32, [](float /*score*/) { return NAN; });
  }
}

bool has_parameters(const InferRequest& request, Wire /*wire*/) {
  const auto any = [](const auto& owner) { return !owner.parameters.empty(); };
  return any(request) || std::ranges::any_of(request.inputs, any) ||
         std::ranges::any_of(request.outputs, any);
}

}  // namespace

Behaviours infer_faults() {
  return {
      {.name = "infer.ok",
       .description = "A valid request gets 201; on gRPC it fails.",
       .rest =
           [](const RestCall& call, RestAnswer& answer) {
             if (call.route.action == kInfer && answer.status == 200) answer.status = 201;
           },
       .grpc = grpc_answers(kInfer, unavailable("out of order"))},
      {.name = "infer.envelope",
       .description = "model_name is left out; on gRPC it is not UTF-8.",
       .rest = json_of(kInfer, [](JsonTree& reply) { reply.erase("model_name"); }),
       .grpc =
           [](const GrpcCall& call, Result<std::string>& reply) {
             if (call.action == kInfer && reply.ok()) reply->append("\x0a\x01\xff");
           }},
      {.name = "infer.model-name",
       .description = "The reply names another model.",
       .response = each_response([](InferResponse& response) { response.model = "other"; })},
      {.name = "infer.id-echo",
       .description = "The id is dropped.",
       .response = each_response([](InferResponse& response) { response.id.clear(); })},
      {.name = "infer.id-echo:cut-at-nul",
       .description = "The id is read as a C string.",
       .response = each_response([](InferResponse& response) {
         response.id.resize(std::min(response.id.find('\0'), response.id.size()));
       })},
      {.name = "infer.optional-fields",
       .description = "A request must have an id.",
       .request =
           refuse_if([](const InferRequest& request, Wire /*wire*/) { return request.id.empty(); }, "no id")},
      {.name = "infer.outputs-default",
       .description = "If none are named, the last of several outputs is left out.",
       .response = drops_last_output_if(false)},
      {.name = "infer.outputs-requested",
       .description = "The last of several requested outputs is left out.",
       .response = drops_last_output_if(true)},
      {.name = "infer.outputs-only",
       .description = "Every output comes back, whichever were requested.",
       .request =
           [](InferRequest& request, Wire /*wire*/) {
             request.outputs.clear();
             return Status();
           }},
      {.name = "infer.output-fields",
       .description = "An output's shape is [-1].",
       .rest = each_json_output([](JsonTree& output) { output.set("shape", "[-1]"); }),
       .grpc = each_grpc_output([](auto& output) {
         output.mutable_shape()->Clear();
         output.add_shape(-1);
       })},
      {.name = "infer.matches-metadata",
       .description = "The metadata lists every output as FP64.",
       .rest = json_of(kModelMetadata,
                       [](JsonTree& metadata) {
                         for (JsonTree& output : metadata.at("outputs").items)
                           output.at("datatype").text = "FP64";
                       }),
       .grpc = message_of<MetadataMessage>(kModelMetadata,
                                           [](auto& metadata) {
                                             for (auto& output : *metadata.mutable_outputs())
                                               output.set_datatype("FP64");
                                           })},
      {.name = "infer.by-name",
       .description = "Inputs are bound by their position.",
       .request = bind_inputs_by_position},
      {.name = "infer.by-name:outputs",
       .description = "The requested names go on the outputs in the model's order.",
       .response = label_outputs_by_position},
      crosses_answers(),
      {.name = "echo.exact",
       .description = "FP64 outputs keep only the precision of FP32.",
       .response = each_response(shorten_fp64)},
      {.name = "forms.agree",
       .description = "INT32 outputs are off by one after binary or raw inputs.",
       .response = shift_int32_in_bytes},
      {.name = "params.scalar",
       .description = "The reply has a parameter that is an object.",
       .rest = json_of(kInfer, [](JsonTree& reply) { reply.set("parameters", R"({"headers":{}})"); })},
      {.name = "params.unknown-ok",
       .description = "A request with a parameter is refused.",
       .request = refuse_if(has_parameters, "unknown parameter")},
      {.name = "params.numbers",
       .description = "A request with a float parameter is refused.",
       .request = refuse_if(has_a_float_parameter, "unknown kind of parameter")},
      {.name = "tensor.json-finite",
       .description = "The scores of row_softmax are NaN if an input is large.",
       .response = overflow_the_scores},
      {.name = "tensor.int64-exact",
       .description = "After JSON inputs, large INT64 outputs lose their last bit.",
       .response = round_int64_in_json},
      {.name = "dtype.known",
       .description = "An output's datatype is in lower case.",
       .rest = each_json_output(
           [](JsonTree& output) { output.at("datatype").text = to_lower(output.at("datatype").text); }),
       .grpc = each_grpc_output([](auto& output) { output.set_datatype(to_lower(output.datatype())); })},
  };
}

}  // namespace oipcheck::mocks
