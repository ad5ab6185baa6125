#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "harness/targets/client.h"

namespace oipcheck {

// One transport of another server, and what is known of its health and its models.
class RemoteEndpoint {
 public:
  RemoteEndpoint(Transport transport, std::unique_ptr<Client> client, std::chrono::milliseconds timeout)
      : transport_(transport), client_(std::move(client)), timeout_(timeout) {}

  // Thread-safe, unlike the rest.
  Reply send(const Request& request, Wire wire, JsonLayout layout = JsonLayout::kFlat);

  // Asks the server only at first and after a request went unanswered. An error ends the run, so that a
  // dead or silent server does not cost a timeout for every case.
  Status check_reachable();

  Result<bool> is_ready(const std::string& model);

  // A call outside the cases. Any reply will do; having none is an error.
  Result<Reply> ask(const Request& request);

 private:
  Result<Reply> ask(const Request& request, std::chrono::milliseconds timeout);
  std::string_view name() const { return transport_ == Transport::kRest ? "REST" : "gRPC"; }

  Transport transport_;
  std::unique_ptr<Client> client_;
  std::chrono::milliseconds timeout_;
  std::map<std::string, bool> ready_models_;
  bool ever_reached_ = false;

  std::mutex mutex_;
  // Since the last check:
  bool missed_a_reply_ = false;
  bool timed_out_ = false;
  // The cases that timed out since the last reply:
  int silent_cases_ = 0;
};

}  // namespace oipcheck
