#include "harness/record/passed_stream.h"

#include "backends/codecs/grpc_stream.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::harness {
namespace {

constexpr std::size_t kMaxOpenRequests = 4096;

// A server answers the steps of one sequence in their order.
bool are_of_one_sequence(const InferRequest& first, const InferRequest& second) {
  const auto id = first.parameters.find(kSequenceId);
  const auto other_id = second.parameters.find(kSequenceId);
  return id != first.parameters.end() && other_id != second.parameters.end() && *id == *other_id &&
         first.model == second.model;
}

}  // namespace

void PassedStream::add_request(std::string_view message) {
  Open& open = open_.emplace_back(Open{inference_in_message(message)});
  open.inference.streamed = true;
  // The empty response that this asks for is left out too.
  open.inference.request.parameters.erase(kWantsEmptyFinal);
  count_bytes(open, message.size());
  if (!obstacle_.empty()) give_up(obstacle_);
}

void PassedStream::add_message(std::string_view message) {
  if (!obstacle_.empty()) return;
  const Result<StreamedMessage> envelope = decode_streamed_message(message);
  Result<InferResponse> response =
      envelope.ok() ? decode_grpc_response(envelope->response) : envelope.status();
  if (!response.ok()) return give_up("the reply cannot be read");
  const bool is_final = has_flag(response->parameters, kFinalResponse) || !envelope->error.empty();
  const bool expects_more = !is_final && response->parameters.contains(kFinalResponse);
  Open* const open = owner_of(response->id, expects_more);
  if (open == nullptr && !envelope->error.empty()) return give_up("an error on its stream names no request");
  if (open == nullptr)
    return give_up("its responses on a stream cannot be told from others; give each request an id");

  open->is_finished = is_final;
  open->expects_more = expects_more;
  if (!envelope->error.empty()) {
    open->inference.obstacle =
        "an error on a stream does not show whether the request or the server is at fault";
  } else if (!is_final || !response->outputs.empty()) {
    open->inference.responses.push_back(std::move(response));
  }
  count_bytes(*open, message.size());
}

PassedStream::Open* PassedStream::owner_of(const std::string& id, bool is_one_of_several) {
  std::vector<Open*> candidates;
  for (Open& open : open_) {
    if (!open.is_finished && open.inference.request.id == id) candidates.push_back(&open);
  }
  if (candidates.size() == 1) return candidates.front();
  if (is_one_of_several || std::ranges::any_of(candidates, &Open::expects_more)) return nullptr;
  std::erase_if(candidates, [](const Open* open) { return !open->inference.responses.empty(); });
  const auto follows_the_first = [&](const Open* open) {
    return open == candidates.front() ||
           are_of_one_sequence(open->inference.request, candidates.front()->inference.request);
  };
  return !candidates.empty() && std::ranges::all_of(candidates, follows_the_first) ? candidates.front()
                                                                                   : nullptr;
}

void PassedStream::count_bytes(Open& open, std::size_t size) {
  // It costs about this much to keep a message, however short.
  constexpr std::size_t kOverheadBytes = 512;
  open.bytes += size + kOverheadBytes;
  open_bytes_ += size + kOverheadBytes;
  if (open_bytes_ > max_bytes_ || open_.size() > kMaxOpenRequests)
    give_up("its stream has too much under way");
}

void PassedStream::end(bool is_ok) {
  if (!is_ok) give_up("its stream was cut off before the last response was certain");
  for (Open& open : open_) open.is_finished = true;
}

void PassedStream::give_up(const std::string& why) {
  obstacle_ = why;
  for (Open& open : open_) {
    if (!std::exchange(open.is_finished, true)) open.inference.obstacle = why;
  }
}

std::vector<Inference> PassedStream::take_finished() {
  std::vector<Inference> finished;
  for (; !open_.empty() && open_.front().is_finished; open_.pop_front()) {
    open_bytes_ -= open_.front().bytes;
    finished.push_back(std::move(open_.front().inference));
  }
  return finished;
}

}  // namespace oipcheck::harness
