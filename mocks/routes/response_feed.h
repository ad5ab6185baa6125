#pragma once

// A feed takes the responses to one request as the model makes them, and says what is to be sent, with the
// faults of a stream. Use it from one thread at a time.

#include "mocks/service/behaviour.h"

namespace oipcheck::mocks {

struct FedResponse {
  Result<InferResponse> response;
  bool is_final = false;
  Delivery delivery;
};

class ResponseFeed {
 public:
  // `delivery` is that of the whole reply.
  ResponseFeed(std::vector<ResponseFault> faults, Delivery delivery)
      : faults_(std::move(faults)), delivery_(delivery) {}

  // Returns nothing once a fault has ended the responses.
  std::vector<FedResponse> take(Result<InferResponse> response, bool is_final);

  bool has(ResponseFault::Kind kind) const {
    return std::ranges::count(faults_, kind, &ResponseFault::kind) > 0;
  }

 private:
  FedResponse with_faults(FedResponse next);

  const std::vector<ResponseFault> faults_;
  Delivery delivery_;
  std::size_t sent_count_ = 0;
  bool has_ended_ = false;
};

// Returns the text of an output that has exactly one.
std::optional<std::string_view> lone_text_of(const Tensor& output);
void set_lone_text(std::string_view text, Tensor& output);

// Returns the place after the first byte of the first character that has several, or nothing.
std::optional<std::size_t> place_inside_a_character(std::string_view text);

}  // namespace oipcheck::mocks
