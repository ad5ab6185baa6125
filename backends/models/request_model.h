#pragma once

#include "backends/models/model.h"
#include "backends/models/model_spec.h"
#include "backends/tensor/messages.h"

// A request model computes the answer to one request at a time, and may give several responses.
namespace oipcheck::backends {

// There is one response, unless the model is decoupled. Nothing follows an error.
using Responses = std::vector<Result<InferResponse>>;

// A model that answers each request of a batch by itself, on the host. It leaves sequence state as it is.
class RequestModel : public Model {
 public:
  RequestModel(ModelSpec spec, Device& device) : spec_(std::move(spec)), device_(device) {}

  void execute(std::vector<ModelRequest> batch) final;

 protected:
  const ModelSpec& spec() const { return spec_; }

  // After the request's own inputs come its states, its controls and the batch inputs. Outputs that it did
  // not ask for are dropped.
  virtual Responses answer(const InferRequest& request, std::int64_t rows) = 0;

 private:
  Result<InferRequest> fetch_request(const ModelRequest& request) const;
  Result<PlacedTensor> deliver(const ModelRequest& request, BufferRole role, const Tensor& tensor) const;
  Result<ModelResponse> deliver(const ModelRequest& request, const Result<InferResponse>& response) const;
  Result<ModelResponse> run(const ModelRequest& request, std::span<const Tensor> batch_inputs);

  ModelSpec spec_;
  Device& device_;
};

// Repeats a tensor of one row until it has `rows` rows.
Tensor repeated(Tensor row, std::int64_t rows);

using RequestFunction = Responses (*)(const ModelSpec&, const InferRequest&, std::int64_t rows);

std::unique_ptr<Model> make_request_model(ModelSpec spec, RequestFunction function, Device& device);

}  // namespace oipcheck::backends
