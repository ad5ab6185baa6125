// Makes further requests from the one that a model is known to take: with other values, more rows or longer
// axes. It belongs to one probe, and gives that probe the same requests in every run.
#pragma once

#include <random>

#include "conformance/probes/asking.h"

namespace oipcheck::conformance {

// A zero leaves that size as the usual request has it.
struct Size {
  std::int64_t rows = 0;
  std::int64_t length = 0;  // Of the other variable axes, and of a text in words.
};

// A request, and what the model has answered to it alone.
struct Tried {
  InferRequest request;
  Answer answer;
};

class RequestMaker {
 public:
  // Ends the probe if the model takes no request on its form.
  explicit RequestMaker(ProbeContext& probe);

  const Tried& usual() const { return usual_; }

  // Whether all inputs may share a first axis of any size. Without metadata, that is a guess.
  bool has_rows() const;
  bool has_length() const;
  // Whether a request of this size would be answered in about a second, and would take a few megabytes at
  // most.
  bool is_affordable(Size size) const;

  // Each has new values, of the kind that the model has taken last.
  InferRequest make(Size size);
  // Tries several kinds of values. Nothing if the model takes none of them.
  std::optional<Tried> try_accepted(Size size);
  // The first of these sizes that the model takes. Skips the probe if there is none.
  Tried accepted(std::initializer_list<Size> sizes = {Size()});

  // The usual request's inputs with these sizes, and no elements yet.
  std::vector<Tensor> blank_inputs(Size size) const;

 private:
  // What the values are. Each kind is tried in turn.
  enum class Style : std::uint8_t { kWords, kDigits, kFirstInputOnly, kUsualElements, kCount };

  bool is_variable(const Tensor& input, std::size_t axis) const;
  std::int64_t words_for(Size size) const;
  void find_a_request_to_stream();
  void note_cost(const Tried& tried, std::chrono::duration<double> time);
  std::string new_element(DataType datatype, std::int64_t words);
  void fill(Tensor& input, const Tensor& usual, bool is_first, std::int64_t words);

  ProbeContext& probe_;
  Tried usual_;
  // The largest request that the model has answered here, from which the time for a larger one is estimated.
  std::size_t most_elements_ = 0;
  std::size_t their_reply_elements_ = 0;
  std::chrono::duration<double> their_time_{0};
  std::mt19937 random_;
  Style style_ = Style::kWords;
};

}  // namespace oipcheck::conformance
