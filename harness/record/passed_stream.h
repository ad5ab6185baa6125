#pragma once

// Finds the request of each message on a stream that is passing through the proxy. It never guesses: once a
// message could belong to several, nothing more of that stream is recorded.

#include <deque>

#include "harness/record/passed_call.h"

namespace oipcheck::harness {

class PassedStream {
 public:
  explicit PassedStream(std::size_t max_bytes) : max_bytes_(max_bytes) {}

  void add_request(std::string_view message);
  void add_message(std::string_view message);
  // Only a stream that has ended with OK shows that a request with no final flag has had all its responses.
  void end(bool is_ok);
  void give_up(const std::string& why);

  // Returns the requests that have had all their responses, in the order in which they were sent.
  std::vector<Inference> take_finished();

 private:
  struct Open {
    Inference inference;
    bool is_finished = false;
    bool expects_more = false;  // A response has said that it is not the last.
    std::size_t bytes = 0;
  };

  Open* owner_of(const std::string& id, bool is_one_of_several);
  void count_bytes(Open& open, std::size_t size);

  const std::size_t max_bytes_;
  std::deque<Open> open_;
  std::size_t open_bytes_ = 0;
  std::string obstacle_;
};

}  // namespace oipcheck::harness
