#pragma once

// Which outputs a model repeats. Only a difference in one of those can be blamed on the server.

#include <set>

#include "conformance/probes/probe_context.h"

namespace oipcheck::conformance {

// A fair coin gets through so many repeats once in 16 million runs.
inline constexpr unsigned kRepeats = 24;
// A model may give another answer only now and then. So a difference counts once it has shown so many times
// in a row.
inline constexpr int kSightings = 4;

// Replicas of a model on different hardware may round differently, and a form may always reach the same one.
inline std::optional<fixtures::Tolerance> tolerance_of_replicas(DataType datatype) {
  if (!is_float(datatype)) return std::nullopt;
  return fixtures::Tolerance{.ulp = 2};
}

// Makes all values that are not finite the same, since JSON may have only null for them.
Tensor with_one_nan(Tensor tensor);

// How an output differs between two replies, either of which may lack it. All values that are not finite
// count as one, since JSON may have only null for them, and floats may differ in their last bit.
std::optional<Finding> compare_named(const transport::Reply& expected, const transport::Reply& actual,
                                     const std::string& name);

using NameSet = std::set<std::string>;

NameSet output_names_of(const transport::Reply& reply);

// A request's first reply, and the one that it has just got.
struct Repeat {
  const transport::Reply& first;
  transport::Reply again;
};

// Those of the named outputs that stay the same through all repeats. It stops asking once none is left.
NameSet outputs_that_repeat(NameSet names, const std::function<Repeat(unsigned turn)>& ask_again,
                            unsigned repeats = kRepeats);

// The same for one request, and the answer that it has had.
NameSet outputs_that_repeat(NameSet names, ProbeContext& probe, const InferRequest& request,
                            const transport::Reply& answer);

}  // namespace oipcheck::conformance
