#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fixtures/format/data_set.h"
#include "transport/endpoint/reply.h"

namespace oipcheck::conformance {

// A tensor that passes between the steps of an ensemble.
struct InnerTensor {
  std::string writer;          // This names the step, for a message.
  std::vector<Tensor> values;  // There is one for each response of that step, in the order of their coming.
};

// What happened inside the embedded engine.
struct EngineRecord {
  fixtures::Batches batches;
  backends::Duration waited{0};
  fixtures::PerPath<backends::DeviceLog> device_calls;
  std::vector<std::string> idle_faults;  // For each fault that never struck, why not.
  std::vector<Result<std::optional<std::vector<Tensor>>>> states;  // One for each expected state.
  std::map<std::string, InnerTensor> inner_tensors;  // Only those that are expected have their values.
  // For each request on a stream, by its id: how long after its arrival each of its responses was made.
  std::map<std::string, std::vector<backends::Duration>> response_times;
};

// What came of one step.
struct StepRecord {
  std::vector<transport::Reply> replies;  // One for each exchange.
  std::optional<EngineRecord> engine;
  std::optional<transport::StreamReply> stream;  // In place of the replies.
  std::string skip_reason;                       // If the server turned out to lack what the step needs.
  // How long each exchange took, which on a stream is the whole call. The embedded engine's time is
  // simulated.
  std::vector<backends::Duration> times;
  // If a data set was not sent to its end, the reply is that to these rows. Otherwise it is joined from all.
  std::optional<fixtures::RowRange> stopped_at;

  // What the exchange at that position got: one reply, or on a stream any number.
  std::span<const transport::Reply> replies_to(std::size_t exchange) const {
    if (stream) return stream->by_request[exchange];
    return {&replies[exchange], 1};
  }
};

}  // namespace oipcheck::conformance
