// Compares the answers to the same requests in two circumstances, output by output. It sends nothing.
#pragma once

#include <map>
#include <set>

#include "conformance/checks/finding.h"
#include "conformance/probes/answer.h"

namespace oipcheck::conformance {

// How alike two answers must be.
enum class Closeness : std::uint8_t {
  kLastBits,  // Floats may differ as those of two replicas do.
  kRounding,  // They may differ as far as another order of sums can explain.
  // They may differ by two hundredths of the largest, as those of a quantized model do from batch to batch,
  // unless they are another caller's.
  kBatch,
};

struct Deviation {
  Finding finding;
  std::shared_ptr<const transport::Reply> proof;
  // The request got another's data, and the data of all requests differ. Noise does not do that.
  bool is_a_mix_up = false;
};

// Stands among the names of outputs for whether a request was answered at all.
inline constexpr const char* kWholeReply = "";

struct Comparison {
  std::set<std::string> compared;               // The names of the outputs.
  std::set<std::size_t> positions;              // Of the answers that were compared.
  std::map<std::string, Deviation> deviations;  // The first of each output.
};

// The answers pair by position. A request that has no usable answer in `expected` is left out.
Comparison compare_answers(const Answers& expected, const Answers& actual, Closeness closeness);

// Cuts a tensor along its first axis, which each row keeps with the size 1. A scalar is one row.
std::vector<Tensor> rows_of(const Tensor& tensor);

}  // namespace oipcheck::conformance
