#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/models/request_model.h"

// A Stub is a canned answer to the requests that match it. docs/mock.md explains each field.
namespace oipcheck::backends {

inline constexpr std::string_view kStubBackend = "stub";
inline constexpr std::string_view kFirstStubState = "start";

// A member that is absent matches anything.
struct InputPattern {
  std::string name;
  std::optional<DataType> datatype;
  std::optional<Shape> shape;  // The shape may hold kAnySize.
  std::optional<std::string> bytes;
};

struct Stub {
  std::string name;
  std::string model;
  std::optional<std::string> version;
  std::optional<std::string> id;
  std::optional<std::string> state;
  Parameters parameters;
  std::vector<InputPattern> inputs;

  bool streams = false;
  Responses responses;
  std::optional<std::string> next_state;
  Duration takes{0};

  bool per_sequence = false;         // Its `state` and `next_state` are those of the request's sequence.
  std::vector<std::string> outputs;  // If there are any, the request must name some of these and no others.
};

// The states in which a request finds its model and, if it is in one, its sequence.
struct StubStates {
  std::string_view of_the_model;
  std::optional<std::string_view> of_the_sequence;
};

// A model's stubs, in the order in which they are tried. Finding one that matches takes about as long among
// thousands as among ten.
class StubTable {
 public:
  explicit StubTable(std::vector<Stub> stubs);

  const std::vector<Stub>& all() const { return stubs_; }
  std::size_t size() const { return stubs_.size(); }

  // Returns the first stub that matches, or an error that names the nearest one and how it differs.
  Result<const Stub*> choose(const InferRequest& request, const StubStates& states) const;

 private:
  std::vector<Stub> stubs_;
  // The positions of the stubs, each under the hash of the rarest thing that it demands of a request.
  std::unordered_map<std::size_t, std::vector<std::size_t>> by_demand_;
};

// Fails if the stub could never match, or if its answer would break the model's configuration.
Status check_stub(const Stub& stub, const ModelSpec& model);

// The state that stubs match and set. All instances of a model share one.
struct StubState {
  std::mutex mutex;
  std::string name{kFirstStubState};
  std::map<Parameter, std::string> by_sequence;  // This has only those that have left the first state.
};

// Makes a model that answers from `spec.stubs`.
std::unique_ptr<Model> make_stub_model(ModelSpec spec, std::shared_ptr<StubState> state,
                                       ModelResources resources);

}  // namespace oipcheck::backends
