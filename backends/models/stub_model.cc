#include <mutex>

#include "backends/models/added_stubs.h"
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

ResponseSource pace(Responses responses, std::vector<Duration> gaps) {
  return [responses = std::move(responses), gaps = std::move(gaps),
          sent = std::size_t{0}]() mutable -> std::optional<PacedResponse> {
    if (sent == responses.size()) return std::nullopt;
    const std::size_t turn = sent++;
    return PacedResponse{gaps[turn], std::move(responses[turn])};
  };
}

class StubModel final : public RequestModel {
 public:
  StubModel(ModelSpec spec, std::shared_ptr<StubState> state, const ModelResources& resources)
      : RequestModel(std::move(spec), resources), state_(std::move(state)), added_(resources.added_stubs) {}

  void reset() override {
    const std::scoped_lock lock(state_->mutex);
    state_->name = kFirstStubState;
    state_->by_sequence.clear();
  }

 private:
  Answer answer(const InferRequest& request, const ModelRequest& given) override {
    const std::scoped_lock lock(state_->mutex);
    const auto id = request.parameters.find(kSequenceId);
    std::optional<std::string> sequence_state;
    if (id != request.parameters.end()) sequence_state = state_of_sequence(id->second, request);
    const AddedStubs::List added = added_ == nullptr ? AddedStubs::List() : added_->of_model(spec().name);
    const StubMatch match = choose(
        added, request, {state_->name, sequence_state, given.caller ? &given.caller->headers() : nullptr});
    if (given.caller && match.stub != nullptr) given.caller->note({match.stub->name, match.is_exact()});
    if (!match.is_exact()) return {{match.as_a_refusal()}};

    const Stub& stub = *match.stub;
    std::string& moved = stub.per_sequence ? *sequence_state : state_->name;
    moved = stub.next_state.value_or(moved);
    if (sequence_state) keep_state_of_sequence(id->second, request, *sequence_state);
    Answer canned{.responses = stub.responses, .takes = stub.takes, .from_a_stub = true};
    fill_rows(canned.responses, spec(), given.rows);
    if (!stub.gaps.empty()) canned.paced = pace(std::exchange(canned.responses, {}), stub.gaps);
    return canned;
  }

  StubMatch choose(const AddedStubs::List& added, const InferRequest& request,
                   const StubStates& states) const {
    StubMatch best;
    for (const auto& later : added) {
      best.consider(match_stub(later->stub, request, states));
      if (best.is_exact()) return best;
    }
    if (spec().stubs) best.consider(spec().stubs->choose(request, states));
    return best;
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
  const AddedStubs* const added_;
};

// The model stays loaded behind the stubs, so that neither adding nor removing one has to wait for it.
class StubbableModel final : public Model {
 public:
  StubbableModel(std::unique_ptr<Model> own, std::shared_ptr<StubState> state, ModelResources resources)
      : own_(std::move(own)), state_(std::move(state)), resources_(std::move(resources)) {}

  Status start(ModelSpec& spec) override {
    OIP_TRY(own_->start(spec));
    name_ = spec.name;
    stubbed_ = make_stub_model(spec, state_, resources_);
    return {};
  }

  void execute(std::vector<ModelRequest> batch) override {
    Model& model = resources_.added_stubs->of_model(name_).empty() ? *own_ : *stubbed_;
    model.execute(std::move(batch));
  }

  void stop() override { own_->stop(); }

  void reset() override {
    own_->reset();
    stubbed_->reset();
  }

 private:
  const std::unique_ptr<Model> own_;
  const std::shared_ptr<StubState> state_;
  const ModelResources resources_;
  std::string name_;
  std::unique_ptr<Model> stubbed_;
};

}  // namespace

std::unique_ptr<Model> make_stub_model(ModelSpec spec, std::shared_ptr<StubState> state,
                                       const ModelResources& resources) {
  return std::make_unique<StubModel>(std::move(spec), std::move(state), resources);
}

std::unique_ptr<Model> make_stubbable_model(std::unique_ptr<Model> own, std::shared_ptr<StubState> state,
                                            ModelResources resources) {
  return std::make_unique<StubbableModel>(std::move(own), std::move(state), std::move(resources));
}

}  // namespace oipcheck::backends
