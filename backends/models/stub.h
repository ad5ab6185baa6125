#pragma once

#include <mutex>
#include <unordered_map>

#include "backends/batch/caller.h"
#include "backends/models/request_model.h"

// A Stub is a canned answer to the requests that match it. docs/mock.md explains each field.
namespace oipcheck::backends {

inline constexpr std::string_view kStubBackend = "stub";
inline constexpr std::string_view kFirstStubState = "start";

// A text matches if it has all that is given here.
struct TextPattern {
  std::optional<std::string> whole;
  std::string part;
  std::string expression;
  std::function<bool(std::string_view)> has_a_match;  // It is set along with the expression.
};

// A member that is absent matches anything.
struct InputPattern {
  std::string name;
  std::optional<DataType> datatype;
  std::optional<Shape> shape;  // The shape may hold kAnySize.
  std::optional<std::string> bytes;
  std::optional<TextPattern> text;  // One of its BYTES elements must match this.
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
  std::vector<std::pair<std::string, TextPattern>> headers;
  std::vector<Duration> gaps;  // If the stream is paced, each response has the time before it here.
};

// What a stub can match beside the request: the states in which that finds its model and, if it is in one,
// its sequence, and the client's headers.
struct StubStates {
  std::string_view of_the_model;
  std::optional<std::string_view> of_the_sequence;
  const Headers* headers = nullptr;
};

// The stub that matches a request or, if none does, the nearest one.
struct StubMatch {
  const Stub* stub = nullptr;
  std::vector<std::string> differences;

  bool is_exact() const { return stub != nullptr && differences.empty(); }
  // Takes the other if that is nearer.
  void consider(StubMatch other);
  Status as_a_refusal() const;
};

StubMatch match_stub(const Stub& stub, const InferRequest& request, const StubStates& states);

// A model's stubs, in the order in which they are tried. Finding one that matches takes about as long among
// thousands as among ten.
class StubTable {
 public:
  explicit StubTable(std::vector<Stub> stubs);

  const std::vector<Stub>& all() const { return stubs_; }
  std::size_t size() const { return stubs_.size(); }

  StubMatch choose(const InferRequest& request, const StubStates& states) const;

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

// Makes a model that answers from the added stubs, and then from `spec.stubs`.
std::unique_ptr<Model> make_stub_model(ModelSpec spec, std::shared_ptr<StubState> state,
                                       const ModelResources& resources);

// Makes a model that is `own` for as long as no stub has been added for it.
std::unique_ptr<Model> make_stubbable_model(std::unique_ptr<Model> own, std::shared_ptr<StubState> state,
                                            ModelResources resources);

}  // namespace oipcheck::backends
