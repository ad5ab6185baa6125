#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace oipcheck {

// `oipcheck mock` inside a test: it serves REST and gRPC on free loopback ports until it is destroyed.
// Link oipcheck::mock. Thread-safe.
class MockServer {
 public:
  // Each means what the flag of that name does.
  struct Options {
    std::vector<std::string> models;
    std::vector<std::string> faults;
    std::uint64_t seed = 0;
    bool triton_profile = false;
    bool shared_memory = false;
    bool journal_credentials = false;
    std::vector<std::string> allow_files;
    std::string python;  // The interpreter, such as "python3". Without one, no model.py runs.
  };

  using Parameters =
      std::map<std::string, std::variant<bool, std::int64_t, std::uint64_t, double, std::string>,
               std::less<>>;

  struct Input {
    std::string name;
    std::string datatype;
    std::vector<std::int64_t> shape;
    std::string bytes;  // As in binary form. Empty if in shared memory, or too large for the journal.
    Parameters parameters;
  };

  struct Outcome {
    std::optional<int> status;  // HTTP's or gRPC's, once the reply has begun.
    std::string error;
    std::string stub;          // The one that answered.
    std::string nearest_stub;  // If none did.
    std::size_t responses = 0;
    bool ended = false;
    bool cancelled = false;  // The client left before the end.
  };

  struct Request {
    std::string wire;  // Such as "rest-json".
    std::string model;
    std::string version;
    std::string id;
    std::multimap<std::string, std::string> headers;  // Names are in lower case, and credentials are masked.
    Parameters parameters;
    std::vector<Input> inputs;
    std::vector<std::string> outputs;
    std::string error;     // Why the request could not be decoded.
    bool made_up = false;  // No model has computed the answer, and no stub has given it.
    std::string call;      // Such as "infer" or "generate_stream".
    Outcome outcome;
  };

  // Both throw std::runtime_error, with the cause, if the server cannot start.
  MockServer();
  explicit MockServer(const Options& options);
  ~MockServer();

  std::string rest_url() const;      // "http://127.0.0.1:PORT"
  std::string grpc_address() const;  // "127.0.0.1:PORT"

  // The inference requests to one model, or to all. The count includes those that the journal has dropped.
  std::vector<Request> requests(const std::string& model = "") const;
  std::uint64_t request_count(const std::string& model = "") const;

  // These take what the routes /oipcheck/stubs and /oipcheck/faults do, such as "status=429@1", and throw
  // std::runtime_error if it is faulty.
  void add_stub(const std::string& json);
  void add_fault(const std::string& fault);

  // Makes all as it was at the start.
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace oipcheck
