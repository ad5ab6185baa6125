#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fixtures/format/case.h"

// What came of a request, and of a step.
namespace oipcheck {

enum class Outcome : std::uint8_t {
  kSuccess,
  kRefusal,      // The server's own error.
  kOtherStatus,  // Neither of those: a redirect, or a gateway that gave up.
  // No usable reply came:
  kGarbled,
  kTimeout,
  kDropped,
  kUnreachable,
};

struct Reply {
  Outcome outcome = Outcome::kSuccess;
  std::string message;  // The server's error text, or what happened in place of a reply.
  Code code = Code::kOk;
  int status = 0;  // HTTP's or gRPC's.
  Headers headers;
  std::string body;
  Result<InferResponse> response = internal_error("no response");

  bool answered() const { return outcome <= Outcome::kOtherStatus; }
};

// What happened inside the embedded engine.
struct EngineRecord {
  Batches batches;
  Duration waited{0};
  PerPath<DeviceLog> device_calls;
  std::vector<std::string> idle_faults;  // For each fault that never struck, why not.
  std::vector<Result<std::optional<std::vector<Tensor>>>> states;  // One for each expected state.
};

struct StepRecord {
  std::vector<Reply> replies;  // One for each exchange.
  std::optional<EngineRecord> engine;
};

}  // namespace oipcheck
