#pragma once

#include "backends/models/model.h"
#include "backends/models/model_spec.h"
#include "backends/tensor/messages.h"

// A request model computes the answer to one request at a time, and may give several responses.
namespace oipcheck::backends {

// There is one response, unless the model is decoupled. Nothing follows an error.
using Responses = std::vector<Result<InferResponse>>;

struct PacedResponse {
  Duration takes{0};  // This is the time since the response before it.
  Result<InferResponse> response;
};

// Makes the responses of a decoupled model one at a time, and returns nothing after the last.
using ResponseSource = std::function<std::optional<PacedResponse>()>;

struct Answer {
  Responses responses;
  Duration takes{0};  // The instance is busy for so long before they are sent.
  // If set, this takes the place of `responses`. The instance serves other requests while it lasts.
  ResponseSource paced;
  bool from_a_stub = false;
};

// A model that answers each request of a batch by itself, on the host. It leaves sequence state as it is.
class RequestModel : public Model {
 public:
  RequestModel(ModelSpec spec, ModelResources resources)
      : spec_(std::move(spec)), resources_(std::move(resources)) {}

  void execute(std::vector<ModelRequest> batch) final;

 protected:
  const ModelSpec& spec() const { return spec_; }
  // After the request's own inputs come its states, its controls and the batch inputs. Outputs that it did
  // not ask for are dropped.
  virtual Answer answer(const InferRequest& request, const ModelRequest& given) = 0;

 private:
  class PacedStream;

  Answer answer_to(const ModelRequest& request, std::span<const Tensor> batch_inputs);
  Result<ModelResponse> send_all_but_the_final(const ModelRequest& request, const Answer& answer) const;
  Result<ModelResponse> deliver(const ModelRequest& request, const Result<InferResponse>& response,
                                const Answer& answer) const;

  ModelSpec spec_;
  ModelResources resources_;
};

// Copies a request's inputs to the host.
Result<InferRequest> fetch_request(const ModelSpec& spec, const ModelRequest& request, Device& device);
// Returns the request's states as its sequence's next ones.
Result<std::vector<PlacedTensor>> unchanged_states(const ModelSpec& spec, const ModelRequest& request,
                                                   Device& device);

// Repeats a tensor of one row until it has `rows` rows.
Tensor repeated(Tensor row, std::int64_t rows);

using RequestFunction = Responses (*)(const ModelSpec&, const InferRequest&, std::int64_t rows);

std::unique_ptr<Model> make_request_model(ModelSpec spec, RequestFunction function, ModelResources resources);

}  // namespace oipcheck::backends
