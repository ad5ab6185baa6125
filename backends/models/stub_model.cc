#include <mutex>

#include "backends/models/stub.h"
#include "backends/tensor/extensions.h"

namespace oipcheck::backends {
namespace {

// An answer of one row serves a request of any number.
void fill_rows(Responses& responses, const ModelSpec& spec, std::int64_t rows) {
  for (Result<InferResponse>& response : responses) {
    if (!response.ok()) continue;
    for (Tensor& output : response->outputs) {
      const TensorSpec* declared = find_named(spec.outputs, output.name);
      if (output.shape.empty() || output.shape[0] != 1 || (declared != nullptr && declared->holds_a_shape))
        continue;
      output = repeated(std::move(output), rows);
    }
  }
}

class StubModel final : public RequestModel {
 public:
  StubModel(ModelSpec spec, std::shared_ptr<StubState> state, ModelResources resources)
      : RequestModel(std::move(spec), std::move(resources)), state_(std::move(state)) {}

  void reset() override {
    const std::scoped_lock lock(state_->mutex);
    state_->name = kFirstStubState;
    state_->by_sequence.clear();
  }

 private:
  Answer answer(const InferRequest& request, std::int64_t rows) override {
    const std::scoped_lock lock(state_->mutex);
    static const StubTable kNone({});
    const auto id = request.parameters.find(kSequenceId);
    std::optional<std::string> sequence_state;
    if (id != request.parameters.end()) sequence_state = state_of_sequence(id->second, request);
    const Result<const Stub*> stub =
        (spec().stubs ? *spec().stubs : kNone).choose(request, {state_->name, sequence_state});
    if (!stub.ok()) return {{stub.status()}};
    std::string& moved = (*stub)->per_sequence ? *sequence_state : state_->name;
    moved = (*stub)->next_state.value_or(moved);
    if (sequence_state) keep_state_of_sequence(id->second, request, *sequence_state);
    Answer given{(*stub)->responses, (*stub)->takes};
    fill_rows(given.responses, spec(), rows);
    return given;
  }

  std::string state_of_sequence(const Parameter& id, const InferRequest& request) const {
    const auto kept = state_->by_sequence.find(id);
    if (kept == state_->by_sequence.end() || has_flag(request.parameters, kSequenceStart))
      return std::string(kFirstStubState);
    return kept->second;
  }

  void keep_state_of_sequence(const Parameter& id, const InferRequest& request, const std::string& state) {
    // A client may never end its sequences.
    constexpr std::size_t kMaxSequences = 100'000;
    std::map<Parameter, std::string>& states = state_->by_sequence;
    states.erase(id);
    if (state == kFirstStubState || has_flag(request.parameters, kSequenceEnd)) return;
    if (states.size() == kMaxSequences) states.erase(states.begin());
    states.emplace(id, state);
  }

  const std::shared_ptr<StubState> state_;
};

}  // namespace

std::unique_ptr<Model> make_stub_model(ModelSpec spec, std::shared_ptr<StubState> state,
                                       ModelResources resources) {
  return std::make_unique<StubModel>(std::move(spec), std::move(state), std::move(resources));
}

}  // namespace oipcheck::backends
