#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "conformance/probes/peer.h"
#include "conformance/probes/serving.h"
#include "harness/targets/client.h"

namespace oipcheck {

// One transport of another server, and what is known of its health and its models. All that is sent to the
// server passes here, and is sent again as the sender's patience allows.
class RemoteEndpoint {
 public:
  RemoteEndpoint(Transport transport, std::unique_ptr<Client> client, std::chrono::milliseconds timeout)
      : transport_(transport), client_(std::move(client)), timeout_(timeout) {}

  // These two and the last why_absent() may be called from any thread at any time, and the rest from one at a
  // time.
  Reply send(const Request& request, SendOptions options, Sending sending);
  StreamReply stream(std::span<const InferRequest> requests, Wire wire, Sending sending);

  // Asks the server only at first and after a request went unanswered. An error ends the run, so that a
  // dead or silent server does not cost a timeout for every case. With a `second_call`, an answer to that
  // will do.
  Status check_alive(std::optional<Action> second_call = {});

  // Fails once several cases in a row have timed out.
  Status check_answering();

  // With no models, until the server itself is ready.
  Status wait_until_ready(std::span<const ModelVersion> models,
                          std::chrono::steady_clock::time_point deadline);

  // Why the model is not served, if it is not. The server is asked once for each.
  Result<std::optional<std::string>> why_absent(const ModelVersion& wanted);

  // The same, as it stands now that the model has refused a request.
  std::optional<std::string> why_absent(const ModelVersion& wanted, const Reply& refusal);

  // A call outside the cases. Any reply will do; having none is an error.
  Result<Reply> ask(const Route& route);

 private:
  Reply ask(const Route& route, std::chrono::milliseconds timeout);
  SendOptions complete(SendOptions options, Sending sending) const;
  // Calls `send_once` until its reply is the final one. Returns whether the server is busy for good.
  bool send_patiently(Patience patience, const std::function<const Reply&()>& send_once);
  void note(const Reply& reply);
  bool is_proven(const std::string& model);
  Status unanswered(const Reply& reply) const;
  std::string_view name() const { return transport_ == Transport::kRest ? "REST" : "gRPC"; }

  Transport transport_;
  std::unique_ptr<Client> client_;
  std::chrono::milliseconds timeout_;
  std::map<ModelVersion, std::optional<std::string>> absences_;
  bool ever_reached_ = false;

  std::mutex mutex_;
  std::set<std::string> proven_models_;  // Those to which an inference has succeeded.
  bool busy_for_good_ = false;           // Until the next such success, no retry is worth its time.
  // Since the last check:
  bool missed_a_reply_ = false;
  bool timed_out_ = false;
  // The cases that timed out since the last reply:
  int silent_cases_ = 0;
};

struct RemoteOptions {
  std::optional<std::string> rest_url;
  std::optional<std::string> grpc_address;
  std::chrono::milliseconds timeout{0};
  ConnectionOptions connection;
};

using Endpoints = std::map<Transport, RemoteEndpoint>;

// Fails only for options that are malformed.
Result<Endpoints> make_endpoints(const RemoteOptions& options);

}  // namespace oipcheck
