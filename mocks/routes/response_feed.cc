#include "mocks/routes/response_feed.h"

namespace oipcheck::mocks {
namespace {

// Takes the start of a text out of the response, up to the middle of a character, and returns a response with
// only that.
std::optional<InferResponse> split_off_half_a_character(InferResponse& response) {
  for (Tensor& output : response.outputs) {
    const std::string text(lone_text_of(output).value_or(""));
    const std::optional<std::size_t> place = place_inside_a_character(text);
    if (!place) continue;
    InferResponse first{response.model, response.version, response.id, {}, {output}, response.made_up};
    set_lone_text(text.substr(0, *place), first.outputs.front());
    set_lone_text(text.substr(*place), output);
    return first;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string_view> lone_text_of(const Tensor& output) {
  if (output.datatype != DataType::kBytes || output.bytes.empty() || *element_count(output.shape) != 1)
    return std::nullopt;
  return ElementCursor(output).next();
}

void set_lone_text(std::string_view text, Tensor& output) {
  std::string bytes;
  static_cast<void>(append_bytes_element(text, bytes));
  output.bytes = std::move(bytes);
}

std::optional<std::size_t> place_inside_a_character(std::string_view text) {
  constexpr unsigned char kLeastFirstByte = 0xc2;
  for (std::size_t place = 1; place < text.size(); ++place) {
    if (static_cast<unsigned char>(text[place - 1]) >= kLeastFirstByte) return place;
  }
  return std::nullopt;
}

std::vector<FedResponse> ResponseFeed::take(Result<InferResponse> response, bool is_final) {
  std::vector<FedResponse> fed;
  if (!has_ended_ && response.ok() && has(ResponseFault::Kind::kSplitCharacter)) {
    if (std::optional<InferResponse> first = split_off_half_a_character(*response))
      fed.push_back(with_faults({*std::move(first)}));
  }
  if (!has_ended_) fed.push_back(with_faults({std::move(response), is_final}));
  return fed;
}

FedResponse ResponseFeed::with_faults(FedResponse next) {
  next.delivery = delivery_;
  delivery_.delay = {};
  for (const ResponseFault& fault : faults_) {
    if (fault.after != sent_count_) continue;
    if (fault.kind == ResponseFault::Kind::kStall) next.delivery.spread += fault.time;
    if (fault.kind == ResponseFault::Kind::kError) {
      next.response = internal_error("the mock was told to fail after {}", count_of(sent_count_, "response"));
      next.is_final = true;
    }
    if (fault.kind == ResponseFault::Kind::kCut) {
      next.response = InferResponse();
      next.is_final = true;
      next.delivery.transport_fault = Delivery::TransportFault::kCutOff;
    }
  }
  ++sent_count_;
  has_ended_ = next.is_final;
  return next;
}

}  // namespace oipcheck::mocks
