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
  using RequestModel::RequestModel;

  void reset() override {
    const std::scoped_lock lock(mutex_);
    state_ = kFirstStubState;
  }

 private:
  Responses answer(const InferRequest& request, std::int64_t rows) override {
    const std::scoped_lock lock(mutex_);
    static const StubTable kNone({});
    const Result<const Stub*> stub = (spec().stubs ? *spec().stubs : kNone).choose(request, state_);
    if (!stub.ok()) return {stub.status()};
    state_ = (*stub)->next_state.value_or(state_);
    Responses responses = (*stub)->responses;
    fill_rows(responses, spec(), rows);
    return responses;
  }

  std::mutex mutex_;
  std::string state_{kFirstStubState};
};

}  // namespace

std::unique_ptr<Model> make_stub_model(ModelSpec spec, Device& device) {
  return std::make_unique<StubModel>(std::move(spec), device);
}

}  // namespace oipcheck::backends
