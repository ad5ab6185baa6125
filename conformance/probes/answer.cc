#include "conformance/probes/answer.h"

#include "conformance/probes/model_under_test.h"

namespace oipcheck::conformance {
namespace {

constexpr const char* kResponseCount = "(number of responses)";

void append_elements(const Tensor& output, std::vector<Tensor>& joined) {
  Tensor* whole = find_named(joined, output.name);
  if (whole == nullptr) {
    if (joined.size() == kMaxTensorsCompared) return;
    whole = &joined.emplace_back(Tensor{output.name, output.datatype, {0}});
  }
  if (whole->datatype != output.datatype) return;
  whole->shape[0] += static_cast<std::int64_t>(*element_count(output.shape));
  whole->bytes += output.bytes;
}

}  // namespace

Answer answer_in(std::string owner, transport::Reply reply) {
  Answer answer{.owner = std::move(owner), .is_inconclusive = reply.turned_away()};
  if (reply.succeeded() && reply.response.ok()) answer.outputs = reply.response->outputs;
  if (answer.outputs.size() > kMaxTensorsCompared) answer.is_inconclusive = true;
  answer.reply = std::make_shared<const transport::Reply>(std::move(reply));
  return answer;
}

Answer answer_in(std::string owner, std::span<const transport::Reply> responses,
                 const transport::Reply& end) {
  for (const transport::Reply& response : responses) {
    if (!response.succeeded() || !response.response.ok()) return answer_in(std::move(owner), response);
  }
  if (!end.succeeded()) return answer_in(std::move(owner), end);

  transport::Reply shown = responses.empty() ? end : responses.front();
  if (responses.empty()) shown.response = InferResponse();
  Answer answer{std::move(owner), std::make_shared<const transport::Reply>(std::move(shown))};
  std::int64_t count = 0;
  for (const transport::Reply& response : responses) {
    // A response with no outputs only says that the request has ended.
    if (!response.response->outputs.empty()) ++count;
    for (const Tensor& output : response.response->outputs) append_elements(output, answer.outputs);
  }
  store(count, answer.outputs.emplace_back(Tensor{kResponseCount, DataType::kInt64, {1}}).bytes);
  return answer;
}

}  // namespace oipcheck::conformance
