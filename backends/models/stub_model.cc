#include <mutex>

#include "backends/models/stub.h"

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
  }

 private:
  Answer answer(const InferRequest& request, std::int64_t rows) override {
    const std::scoped_lock lock(state_->mutex);
    static const StubTable kNone({});
    const Result<const Stub*> stub = (spec().stubs ? *spec().stubs : kNone).choose(request, state_->name);
    if (!stub.ok()) return {{stub.status()}};
    state_->name = (*stub)->next_state.value_or(state_->name);
    Answer given{(*stub)->responses, (*stub)->takes};
    fill_rows(given.responses, spec(), rows);
    return given;
  }

  const std::shared_ptr<StubState> state_;
};

}  // namespace

std::unique_ptr<Model> make_stub_model(ModelSpec spec, std::shared_ptr<StubState> state,
                                       ModelResources resources) {
  return std::make_unique<StubModel>(std::move(spec), std::move(state), std::move(resources));
}

}  // namespace oipcheck::backends
